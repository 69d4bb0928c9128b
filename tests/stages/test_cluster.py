"""A real Ray cluster of two nodes, on the loopback address."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

import pipeline
from pipeline.cache import layout
from pipeline.cache.writer import CacheWriter
from pipeline.stages.cluster import TASK_PASSES
from tests.support import CHECKOUT, everything_in

LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": str(CHECKOUT)}
HOST = "127.0.0.2"  # Ray would swap 127.0.0.1 for the machine's outside address


@pytest.fixture
def cluster(monkeypatch):
    for name, value in (LOCAL | {"RAY_AUTH_TOKEN": secrets.token_hex()}).items():
        monkeypatch.setenv(name, value)
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    address, nodes = f"{HOST}:{port}", []
    start = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--block",
        f"--node-ip-address={HOST}",
        "--num-cpus=1",
        "--num-gpus=0",
        "--object-store-memory=100000000",
    ]
    with TemporaryDirectory() as folder:  # pytest's own is too long a path for a socket
        head = [
            "--head",
            f"--port={port}",
            "--include-dashboard=false",
            "--disable-usage-stats",
            f"--temp-dir={folder}",
        ]
        try:
            for role in (head, [f"--address={address}"]):
                nodes.append(
                    psutil.Popen(
                        [*start, *role],
                        stdout=subprocess.PIPE,
                        text=True,
                        env=os.environ | {"PYTHONUNBUFFERED": "1"},
                    )
                )
                assert any("--block" in line for line in nodes[-1].stdout)
            yield address, nodes
        finally:
            for process in [
                one for node in nodes for one in (*node.children(recursive=True), node)
            ]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has clusters on Linux alone")
def test_it_equals_one_process_though_a_worker_is_killed(
    cluster, labs, caches, tmp_path, monkeypatch
):
    (address, nodes), write, killed = cluster, CacheWriter.write, []

    def busy_workers():
        children = (one for node in nodes for one in node.children(recursive=True))
        return [
            one
            for one in children
            if one.is_running() and "ray::_encode" in " ".join(one.cmdline())
        ]

    def write_then_kill(self, block):
        write(self, block)
        for _ in range(0 if killed else 500):
            with suppress(psutil.NoSuchProcess):
                if workers := busy_workers():
                    workers[0].kill()
                    killed.append(block.rows)
                    return
            time.sleep(0.002)

    monkeypatch.setattr(layout, "block_rows", lambda *_: 4)
    monkeypatch.setitem(TASK_PASSES, "CPU", 3 * 4 * 8)  # three blocks a task, as a GPU has several
    monkeypatch.setattr(CacheWriter, "write", write_then_kill)
    whole = pipeline.open_cache(caches[0])
    cache = pipeline.extract(labs[0], tmp_path / "a.h5", like=whole, views=8, ray=address)
    assert len(killed) == 1
    assert everything_in(cache) == everything_in(whole)


def test_no_cluster(cli, labs, caches, tmp_path, monkeypatch):
    import ray

    def refuse(*_, **__):
        raise ConnectionError("refused")

    monkeypatch.setattr(ray, "init", refuse)
    command = "extract", labs[1], "-o", tmp_path / "b.zarr", "--like", caches[0], "--ray", "auto"
    assert "No Ray cluster answers" in cli(*command, status=1).stderr
