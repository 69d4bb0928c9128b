import shutil

import numpy as np
import pytest

import pipeline
from pipeline import HistoshiftError
from pipeline.patches.inputs import open_input
from pipeline.stages.normalize import normalize
from tests.support import ENCODER, SMALL, load, save, tissue


@pytest.mark.parametrize("scope", ["patch", "group", "cohort"])
def test_then_extract_is_extract_alone(labs, tmp_path, scope):
    files = sorted(labs[0].rglob("*.png"))[::4]
    lines = (f"{file},class {row % 2},slide {row % 3},0.5" for row, file in enumerate(files))
    (tmp_path / "list.csv").write_text("\n".join(["path,label,group,mpp", *lines]))
    normalize(tmp_path / "list.csv", tmp_path / "out", scope=scope)
    archive = shutil.make_archive(tmp_path / "out", "zip", tmp_path, "out")

    options = {"encoder": ENCODER, "views": 2}
    alone = pipeline.extract(
        tmp_path / "list.csv",
        tmp_path / "alone.zarr",
        settings=SMALL | {"stain.scope": scope},
        **options,
    )
    for number, source in enumerate([tmp_path / "out", tmp_path / "out/manifest.csv", archive]):
        after = pipeline.extract(source, tmp_path / f"{number}.zarr", settings=SMALL, **options)
        np.testing.assert_array_equal(after.read(views=2), alone.read(views=2))
        assert (after.spec, after.labels, after.groups) == (alone.spec, alone.labels, alone.groups)
        assert after.header.stains == alone.header.stains
    assert len(alone.header.stains) == {"patch": 0, "group": 3, "cohort": 1}[scope]


def test_the_tree_is_kept(tmp_path):
    patches = tissue(4)
    for name, pixels in zip(
        ["x/a.tif", "x/a.bmp", "x/a.png", "y/deep/b.tif"], patches, strict=True
    ):
        save(tmp_path / "in" / name, pixels)
    (tmp_path / "in/y/broken.png").write_bytes(b"")
    record = normalize(
        tmp_path / "in", tmp_path / "out", scope="patch", reference=tmp_path / "in/x/a.png"
    )
    names = ["x/a.tif.png", "x/a.bmp.png", "x/a.png", "y/deep/b.png"]
    assert open_input(tmp_path / "out").paths == sorted(names)
    expected = pipeline.StainNormalizer().fit(patches[2]).transform(patches)
    np.testing.assert_array_equal([load(tmp_path / "out" / name) for name in names], expected)
    assert (record.patches, record.unreadable) == (4, ["y/broken.png"])


def test_a_cohort_or_a_record_as_the_reference(labs, tmp_path):
    first = normalize(labs[1], tmp_path / "first", reference=labs[0], scope="cohort")
    own = normalize(
        labs[0],
        tmp_path / "own",
        reference=tmp_path / "first/histoshift-stains.json",
        scope="cohort",
    )
    assert first.spec.reference == own.spec.reference == pytest.approx(own.stains[""], abs=2e-4)


def test_normalised_in_another_way(labs, caches, tmp_path):
    normalize(labs[1], tmp_path / "out", settings={"stain.method": "macenko"})
    with pytest.raises(HistoshiftError, match=r"already normalised, with stain\.method macenko"):
        pipeline.extract(tmp_path / "out", tmp_path / "b.zarr", like=caches[0])


def test_a_blank_reference_is_named(labs, tmp_path):
    blank = save(tmp_path / "blank.png", np.full((64, 64, 3), 250, np.uint8))
    with pytest.raises(HistoshiftError, match=r"blank\.png cannot be the stain reference"):
        normalize(labs[0], tmp_path / "out", reference=blank)
    assert list(tmp_path.iterdir()) == [blank]
