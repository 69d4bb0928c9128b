import json
import shutil

import numpy as np
import pytest

from pipeline import HistoshiftError
from pipeline.stages.audit import estimate, pick
from tests.support import load, rows_of, save, tissue


@pytest.fixture
def own(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def fill(table, labels):
    """Save it as a European spreadsheet would."""
    lines = [
        f"{row['number']};{row['path']};{label}"
        for row, label in zip(rows_of(table), labels, strict=True)
    ]
    table.write_text("\r\n".join(["number;path;label", *lines]), encoding="utf-8-sig")


def test_pick_label_and_estimate(cli, own, labs):
    cli("audit", own, "--count", 12)
    rows, sheet = rows_of(own / "audit.csv"), load(own / "audit.png")
    assert len({row["path"] for row in rows}) == 12
    eleventh = load(labs[1] / rows[10]["path"]).mean((0, 1))
    np.testing.assert_allclose(sheet[292:516, 8:232].mean((0, 1)), eleventh, atol=0.5)

    labels = ["other", "", *(row["path"].partition("/")[0] for row in rows[2:])]
    fill(own / "audit.csv", map(str.title, labels))
    found = json.loads(cli("audit", own, "--labels", own / "audit.csv", "--json").stdout)
    for model, file in {"adapted": "predictions.csv", "source_only": "source-only.csv"}.items():
        guesses = {row["path"]: row["prediction"] for row in rows_of(own / file)}
        right = sum(guesses[row["path"]] == label for row, label in zip(rows, labels, strict=True))
        low, high = found[model]["interval"]
        assert low < found[model]["accuracy"] == right / 11 < high
    assert "95% interval" in cli("audit", own, "--labels", own / "audit.csv").stdout
    assert "--overwrite" in cli("audit", own, status=1).stderr  # it holds someone's work


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["", ""], "no labels yet"), (["stroma", "tumor"], "line 3 .* Did you mean 'tumour'")],
)
def test_badly_filled(own, labels, message):
    table = pick(own, count=2)[0]
    fill(table, labels)
    with pytest.raises(HistoshiftError, match=message):
        estimate(own, table)


def test_only_the_very_images_are_shown(own, labs, tmp_path):
    moved = shutil.copytree(labs[1], tmp_path / "moved")
    assert len(rows_of(pick(own, images=moved)[0])) == 32
    save(moved / "glands/0000.png", tissue(1)[0])
    with pytest.raises(HistoshiftError, match="has changed"):
        pick(own, images=moved, overwrite=True)
