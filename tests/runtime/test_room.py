"""Running out of a GPU's memory, on a make-believe card."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.encoders.encoder import Encoder
from pipeline.runtime.room import Room
from pipeline.stages import encode
from pipeline.stain import methods
from tests.support import ENCODER, SMALLER, save, tissue


def cramp(monkeypatch, owner, name, most):
    """Make a step fail on more than `most` images. Return the sizes that failed."""
    step, failed = getattr(owner, name), []

    def cramped(*arguments, **options):
        count = len(next(one for one in arguments if torch.is_tensor(one)))
        if count > most:
            failed.append(count)
            raise torch.OutOfMemoryError
        return step(*arguments, **options)

    monkeypatch.setattr(owner, name, cramped)
    return failed


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 9))
def test_every_patch_is_done_once_in_the_largest_halves_that_fit(count, most, pixels):
    def work(part):
        if len(rows := range(count)[part]) > most:
            raise torch.OutOfMemoryError
        return rows

    parts = list(Room().parts(work, count, pixels))
    assert [row for part in parts for row in part] == list(range(count))
    assert len(parts[0]) == next(count >> at for at in range(9) if count >> at <= most)


def test_a_patch_that_does_not_fit_alone_is_an_error():
    def work(_):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        list(Room().parts(work, 8, 1))


@pytest.mark.parametrize("count", [1, 64])
def test_a_worker_crowded_out_by_another_waits_and_halves_the_larger_batch_once(count):
    room, full, free, failures = Room(), Event(), Event(), SimpleQueue()

    def fill(_):
        full.set()
        free.wait(60)

    def crowded(part):
        if not free.is_set():
            failures.put(part)
            raise torch.OutOfMemoryError

    with ThreadPoolExecutor(2) as pool:
        pool.submit(list, room.parts(fill, 64, 1))
        full.wait(60)
        second = pool.submit(list, room.parts(crowded, count, 1))
        failures.get(timeout=60)
        with suppress(Empty):
            failures.put(failures.get(timeout=0.2))
        free.set()
        second.result()
    assert failures.empty()
    assert list(room.parts(lambda part: part.stop, 64, 1)) == [32, 64]


@pytest.mark.parametrize(
    "step",
    [(methods, "to_density"), (encode, "frame"), (encode, "make_view"), (Encoder, "__call__")],
    ids=lambda step: step[1],
)
def test_extraction_gives_the_same_cache_whichever_step_runs_out(step, tmp_path, monkeypatch):
    for at, patch in enumerate(tissue(7, 48)):
        save(tmp_path / f"in/{at}.png", patch)
    options = {"encoder": ENCODER, "settings": SMALLER, "precision": "fp32"}
    roomy = pipeline.extract(tmp_path / "in", tmp_path / "a.zarr", **options)
    failed = cramp(monkeypatch, *step, 2)
    cramped = pipeline.extract(tmp_path / "in", tmp_path / "b.zarr", **options)
    assert failed == [7, 3]
    np.testing.assert_array_equal(cramped.digests, roomy.digests)
    np.testing.assert_allclose(cramped.read(views=2), roomy.read(views=2), atol=1e-2)


@pytest.mark.parametrize("scope", ["patch", "group"])
def test_the_normaliser_gives_the_same_pixels(scope, monkeypatch):
    patches, groups = tissue(7), list("aaabbbb") if scope == "group" else None
    roomy = pipeline.StainNormalizer(scope).transform(patches, groups)
    failed = cramp(monkeypatch, methods, "to_density", 2)
    np.testing.assert_array_equal(pipeline.StainNormalizer(scope).transform(patches, groups), roomy)
    assert failed == [7, 3]
