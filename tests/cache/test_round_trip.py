from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import open_cache
from pipeline.cache import layout
from pipeline.cache.foreign.features import Features, Origin
from pipeline.cache.foreign.to_cache import to_cache
from pipeline.runtime import spill
from pipeline.stages.adapt import adapt
from tests.support import BRIEF

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)


@given(
    names=st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=9),
    width=st.integers(1, 5),
    scale=st.sampled_from([0, 1e-40, 1, 1e37]),
    suffix=st.sampled_from(["zarr", "h5"]),
)
def test_what_is_written_is_read(tmp_path_factory, names, width, scale, suffix):
    paths, labels = map(list, zip(*names, strict=True))
    values = (scale * np.random.default_rng(0).normal(size=(len(names), width))).astype("f")
    found = Features(
        Origin.foreign(None, width), paths, labels, labels, lambda: iter(np.array_split(values, 3))
    )
    output = tmp_path_factory.mktemp("trip") / f"a.{suffix}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "block_rows", lambda *_: 4)
        to_cache(found, Path(), output)
    cache = open_cache(output)
    assert (cache.paths, cache.labels, cache.features.tobytes()) == (
        paths,
        labels if any(labels) else None,
        values.tobytes(),
    )


def test_features_too_large_for_memory_are_mapped_from_a_file(caches, run, tmp_path, monkeypatch):
    mapped, memmap = [], np.memmap
    monkeypatch.setattr(spill, "MOST_IN_MEMORY", 1000)
    monkeypatch.setattr(
        np,
        "memmap",
        type(
            "Noted",
            (memmap,),
            {
                "__new__": lambda _, *given, **named: (
                    mapped.append(named["shape"]) or memmap(*given, **named)
                )
            },
        ),
    )
    adapt(*caches, tmp_path / "run", settings=BRIEF)
    assert mapped == [(48, 8, 768), (32, 1, 768)] and list(tmp_path.iterdir()) == [tmp_path / "run"]
    assert (tmp_path / "run/predictions.csv").read_bytes() == (run / "predictions.csv").read_bytes()
