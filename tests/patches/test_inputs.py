import csv
import shutil
import zipfile

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pipeline import HistoshiftError
from pipeline.patches.inputs import list_files, open_input
from tests.support import save, tissue

NAMES = ["stroma/deep/b.TIF", "tumeur é/a, 1.png"]


@pytest.fixture
def lab(tmp_path):
    for name, pixels in zip(NAMES, tissue(2, 32), strict=True):
        save(tmp_path / "wrap/lab" / name, pixels)
    for clutter in (
        ".DS_Store",
        "stroma/Thumbs.db",
        "stroma/._b.png",
        "__MACOSX/x.png",
        ".ipynb_checkpoints/y.png",
    ):
        (tmp_path / "wrap/lab" / clutter).parent.mkdir(exist_ok=True)
        (tmp_path / "wrap/lab" / clutter).write_bytes(b"x")
    (tmp_path / "wrap/lab/empty").mkdir()
    return tmp_path / "wrap/lab"


@pytest.mark.parametrize("form", ["folder", "zip", "wrapped zip", "links"])
def test_class_folders(lab, tmp_path, form):
    path = lab
    if "zip" in form:
        path = shutil.make_archive(tmp_path / "lab", "zip", lab if form == "zip" else lab.parent)
    if form == "links":
        (path := tmp_path / "links").mkdir()
        for entry in lab.iterdir():
            (path / entry.name).symlink_to(entry)
        (lab / "stroma/loop").symlink_to(path)
    patches = open_input(path)
    assert (patches.paths, patches.labels) == (NAMES, ["stroma", "tumeur é"])
    assert patches.read(1) == (lab / NAMES[1]).read_bytes()


def test_a_flat_folder_and_its_zip_have_no_labels(lab, tmp_path):
    flat = lab / "stroma/deep"
    for path in (flat, shutil.make_archive(tmp_path / "flat", "zip", flat.parent, "deep")):
        assert (open_input(path).paths, open_input(path).labels) == (["b.TIF"], [""])


@pytest.mark.parametrize(
    "text",
    [
        'path,label,mpp\nstroma/deep/b.TIF,NA,0.5\n"tumeur é/a, 1.png",01,\n',
        "\ufeffMy study\r\n\r\n Path "
        ";LABEL;mpp;note\r\nstroma\\deep\\b.TIF;NA;0,5\r\n;;\r\ntumeur é\\a, 1.png;01\r\n",
        "label\tmpp\tpath\rNA\t0.5\tstroma/deep/b.TIF\r01\t\ttumeur é/a, 1.png",
    ],
)
def test_manifests_as_people_save_them(lab, text):
    (lab / "list.csv").write_bytes(text.encode())
    patches = open_input(lab / "list.csv")
    assert (patches.paths, patches.labels, patches.mpp) == (NAMES, ["NA", "01"], [0.5, None])
    assert open_input(lab / "list.csv", mpp=0.25).mpp == [0.5, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"file,label\nx.png,a\n", "no 'path' column"),
        (b"path\n", "holds no patches"),
        (b"path\n\ngone.png\n", "Line 3 .* gone.png"),
        (b"path\nstroma/deep/b.TIF\n./stroma/deep/b.TIF\n", "Line 3 .* after line 2"),
        (b"path,label\n,a\n", "Line 2 .* no path"),
        (b"path,mpp\nstroma/deep/b.TIF,352.8\n", "Line 2 .* microns"),
        (b"path,mpp\nstroma/deep/b.TIF,0,5\n", "more cells"),
        (b"path,label,Label\n", "two columns"),
        (b'path,label\nstroma/deep/b.TIF,"a\n', "quotes"),
        (b"path,label\nstroma/deep/b.TIF,\xe9\n", "UTF-8"),
    ],
)
def test_bad_manifests(lab, text, message):
    (lab / "list.csv").write_bytes(text)
    with pytest.raises(HistoshiftError, match=message):
        open_input(lab / "list.csv")


@pytest.mark.parametrize(("name", "message"), [("x.zip", "whole zip"), ("x.svs", "whole slide")])
def test_other_files(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"x")
    with pytest.raises(HistoshiftError, match=message):
        open_input(tmp_path / name)


def test_folders_of_splits_are_not_classes(tmp_path):
    for name in ("Fold2/Training/Tumor/a.png", "Fold2/Testing/Benign/b.png", "val/c.png"):
        save(tmp_path / name, tissue(1, 32)[0])
    assert open_input(tmp_path).labels == ["Benign", "Tumor", ""]


@given(
    labels=st.lists(st.text("aB é名,;\t\"'01=", max_size=5).map(str.strip), min_size=1, max_size=4),
    mark=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from([[], ["sep=;"], ["Cohort B", "", ""]]),
    order=st.permutations(range(3)),
)
def test_any_spreadsheets_manifest(
    tmp_path_factory, labels, mark, ending, quoting, encoding, title, order
):
    assume(not any(label.lstrip("'").startswith("=") for label in labels))  # guarded formulas
    rows = [
        ["Path", " LABEL", "notes"],
        *([f"a b\\{at}.png", label, "x"] for at, label in enumerate(labels)),
    ]
    with (path := tmp_path_factory.mktemp("sheet") / "list.CSV").open(
        "w", encoding=encoding, newline=""
    ) as file:
        csv.writer(file, delimiter=mark, lineterminator=ending, quoting=quoting).writerows(
            [title, *([row[at] for at in order] for row in rows), ["", "", ""]]
        )
    found = list_files(path, names_only=True)
    assert (found.paths, found.labels) == ([f"a b/{at}.png" for at in range(len(labels))], labels)


def test_a_zip_that_does_not_say_how_its_names_are_encoded(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for name in ("XXpith/a.png", "other/b.png"):
            archive.writestr(name, b"")
    (tmp_path / "mac.zip").write_bytes(path.read_bytes().replace(b"XX", "é".encode()))
    (tmp_path / "windows.zip").write_bytes(path.read_bytes().replace(b"XX", "éé".encode("cp437")))
    assert open_input(tmp_path / "mac.zip").labels == ["other", "épith"]
    assert open_input(tmp_path / "windows.zip").labels == ["other", "éépith"]


def test_padding_and_missing_scales(tmp_path):
    (tmp_path / "a.csv").write_text("path,label,mpp\na.png,x\0\0,NA\nb.png,NA,nan\n")
    found = list_files(tmp_path / "a.csv", names_only=True)
    assert (found.labels, found.mpp) == (["x", "NA"], [None, None])
