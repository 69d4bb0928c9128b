import gzip
import json

import numpy as np
import pytest

from pipeline import HistoshiftError
from pipeline.slides.annotations import label_tiles
from pipeline.slides.labels import tile_labels
from pipeline.slides.records import Slide
from tests.slide_support import feature, ring

SLIDE = Slide(tile=(100, 100))
ROW = np.array([[x, 100] for x in range(0, 500, 100)])


def labels(tmp_path, tree, slide=SLIDE, xy=ROW):
    (tmp_path / "a.geojson").write_text(json.dumps(tree), encoding="utf-8-sig")
    return label_tiles(tmp_path / "a.geojson", slide, xy)


@pytest.mark.parametrize(
    ("classification", "name"),
    [
        ("x", "x"),
        ({"name": "x", "colorRGB": -1}, "x"),
        ({"names": ["x", "y"]}, "x: y"),
        ({"name": "Region*"}, ""),
        (None, ""),
    ],
)
def test_every_container_and_way_to_name_a_class(tmp_path, classification, name):
    one = feature(classification, ring(100, 0, 270.25, 300))
    for tree in (one, [one], {"type": "FeatureCollection", "features": [one]}):
        assert labels(tmp_path, tree) == ["", name, name, "", ""]
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(json.dumps(one).encode()))
    assert label_tiles(tmp_path / "a.geojson.gz", SLIDE, ROW)[1] == name


def test_holes_islands_overlaps_and_slivers(tmp_path):
    island, outer = (
        feature("a", ring(200, 100, 300, 200)),
        feature("a", ring(0, 0, 500, 300), ring(100, 50, 400, 250)),
    )
    assert labels(tmp_path, [island, outer]) == ["a", "", "a", "", "a"]
    both = {
        **outer,
        "geometry": {
            "type": "MultiPolygon",
            "coordinates": [one["geometry"]["coordinates"] for one in (island, outer)],
        },
    }
    others = [feature("b", ring(400, 0, 500, 300)), feature("c", ring(100, 0, 130, 300))]
    assert labels(tmp_path, [both, *others]) == ["a", "", "a", "", ""]


def test_qupath_counts_from_the_bounds(tmp_path):
    slide = Slide(tile=(100, 100), bounds=(200, 100))
    assert labels(tmp_path, feature("a", ring(0, 0, 100, 100)), slide) == ["", "", "a", "", ""]


def test_predictions_and_points_label_nothing(tmp_path):
    point = feature("a") | {"geometry": {"type": "Point", "coordinates": [50, 150]}}
    assert not any(labels(tmp_path, [feature("a", ring(0, 0, 500, 300), objectType="tile"), point]))


@pytest.mark.parametrize(
    "text",
    ['{"features": [', "[" * 100_000, "3", '[{"properties": {"classification": "a"}}]'],
    ids=range(4),
)
def test_broken_files(tmp_path, text):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(HistoshiftError, match="not whole GeoJSON"):
        label_tiles(tmp_path / "a.geojson", SLIDE, ROW)


def test_tables_label_slides_or_tiles(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8-sig")
        return tile_labels(tmp_path / "t.csv", {}, ["a.1"] * 2 + ["b"] * 3, ROW)[0]

    assert read("Slide_ID;Label\r\nD:\\scans\\a.1.svs;01\r\nb;NA\r\nelsewhere;x") == [
        "01",
        "01",
        "NA",
        "NA",
        "NA",
    ]
    assert read("path,x,y,label\na.1,100,100,p\nb,400.0,100,q") == ["", "p", "", "", "q"]
    with pytest.raises(HistoshiftError, match=r"Line 3.*again"):
        read("slide,label\nb,x\nb.svs,y")
