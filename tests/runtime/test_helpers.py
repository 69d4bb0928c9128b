import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest

import pipeline
from pipeline.errors import HistoshiftError
from pipeline.runtime.helpers import in_helpers
from pipeline.runtime.workers import Crew
from tests.support import ENCODER, SMALL, save, tissue


def test_results_come_in_order_from_other_processes_which_then_end():
    calls = [partial(np.full, 1 << 20, at) for at in range(7)]
    assert [one[-1] for one in in_helpers(calls, 2)] == list(range(7))
    helpers = set(in_helpers([os.getpid, partial(print, "noise"), os.getpid], 2)) - {None}
    assert helpers and not any(map(psutil.pid_exists, helpers))


def test_an_error_or_a_death_reaches_the_caller():
    with pytest.raises(ValueError, match="seven"):
        list(in_helpers([partial(int, "seven")], 1))
    with pytest.raises(HistoshiftError, match="helper process was ended"):
        list(in_helpers([partial(os._exit, 1), os.getpid], 1))


def test_a_helper_killed_between_calls_is_reported():
    results = in_helpers([os.getpid] * 9, 1)
    os.kill(helper := next(results), signal.SIGKILL)
    os.waitid(os.P_PID, helper, os.WEXITED | os.WNOWAIT)
    with pytest.raises(HistoshiftError, match="helper process was ended"):
        list(results)


def test_a_script_needs_no_guard_and_its_helpers_die_with_it(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os\n"
        "from pipeline.runtime.helpers import in_helpers\n"
        "for helper in in_helpers([os.getpid] * 9, 2):\n"
        "    print('once', flush=True)\n"
        "    os._exit(0)\n"
    )
    # The helpers share its standard error, so this returns only when they have ended.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("once\n", "")


def with_helpers(monkeypatch):
    monkeypatch.setattr(Crew, "on", lambda *_: Crew(rows=4, workers=2, helpers=2))


def test_helpers_give_the_same_cache_of_mixed_large_and_damaged_patches(tmp_path, monkeypatch):
    for at, side in enumerate([48, 64, 48, 48, 600, 48, 64, 48, 48, 64]):
        save(tmp_path / f"in/{at}.png", tissue(at + 1, side)[-1])
    (tmp_path / "in/2.png").write_bytes(b"no image")
    options = {"encoder": ENCODER, "settings": SMALL, "views": 2, "precision": "fp32"}
    alone = pipeline.extract(tmp_path / "in", tmp_path / "a.zarr", **options)
    with_helpers(monkeypatch)
    helped = pipeline.extract(tmp_path / "in", tmp_path / "b.zarr", **options)
    np.testing.assert_array_equal(helped.digests, alone.digests)
    np.testing.assert_allclose(helped.read(views=2), alone.read(views=2), atol=1e-2)
    assert helped.header.counts.unreadable == 1


def test_helpers_read_slides(caches, slide_cache, tmp_path, monkeypatch):
    with_helpers(monkeypatch)
    helped = pipeline.extract(slide_cache.header.input, tmp_path / "a.zarr", like=caches[0])
    np.testing.assert_array_equal(helped.digests, slide_cache.digests)
