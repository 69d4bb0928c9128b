"""The report, in a real browser where Chromium is installed."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import pipeline
from pipeline.stages.adapt import adapt
from pipeline.stages.evaluate import evaluate
from pipeline.stages.report import report
from tests.support import BRIEF, rows_of, save, tissue

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
HOSTILE = {
    "glands": '<img src=x onerror="document.title=1">',
    "lymphocytes": "=1+1",
    "stroma": "$x$ & {{y}}",
    "tumour": "</script><b>x</b>",
}


@pytest.fixture(scope="module")
def visit():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install chromium")
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=chromium, args=QUIET), []

        def open_page(file):
            page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: faults.append(message.text))
            page.on(
                "request",
                lambda request: request.url == file.as_uri() or faults.append(request.url),
            )
            page.goto(file.as_uri())
            assert not faults and file.stat().st_size < 10e6
            assert page.evaluate(
                "[...document.querySelectorAll('img[src]')].every(one => one.naturalWidth)"
            )
            return page

        yield open_page
        browser.close()


def test_it_opens_with_the_verdict_and_shows_a_patch_on_hover(visit, run):
    page = visit(run / "report.html")
    assert page.locator("body > [id]").evaluate_all("all => all.map(one => one.id)") == [
        "verdict", "mix", "stains", "tsne", "extremes", "training", "scores", "settings"
    ]  # fmt: skip
    assert page.inner_text("#verdict code") == "audit" and "`" not in page.inner_text("#verdict")
    assert page.locator("#mix").bounding_box()["y"] < 300
    assert f"{evaluate(run).accuracy:.1%}" in page.inner_text("#scores")
    assert page.locator("#hover").is_hidden()
    page.locator("#tsne rect").last.hover()
    assert rows_of(run / "predictions.csv")[-1]["path"] in page.inner_text("#hover")
    page.locator("#hover img").evaluate("one => one.decode()")
    assert page.locator("#hover img").is_visible()


def test_slides_have_their_maps(visit, slide_run):
    page = visit(slide_run / "report.html")
    assert page.locator("#slides img").count() == 4
    assert "has no labels" in page.inner_text("#scores")


def test_labels_stay_text_and_lost_images_are_left_out(visit, labs, caches, tmp_path):
    target = shutil.copytree(labs[1], tmp_path / "b")
    (target / "glands/0000.png").rename(target / 'glands/"><i>.png')
    cache = pipeline.extract(target, tmp_path / "b.zarr", like=caches[0])
    run = adapt(caches[0], cache.path, tmp_path / "run", settings=BRIEF | {"classes.map": HOSTILE})[
        0
    ].path
    page = visit(run / "report.html")
    assert all(name in page.inner_text("#mix") for name in HOSTILE.values())
    assert page.locator("b, i").count() == 0 and page.title().startswith("histoshift")

    for file in target.rglob("*.png"):  # another image at the same path is not the same image
        save(file, tissue(1, 32)[0])
    page = visit(report(run, overwrite=True))
    assert "are gone" in page.inner_text("#extremes") and page.locator("#extremes img").count() == 0
    assert page.locator("#stains img").count() == 16  # the source's
