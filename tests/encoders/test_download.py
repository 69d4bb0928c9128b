"""Weights come from a stand-in for the hub, on the loopback address."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pipeline
from benchmarks.bench import random_weights
from pipeline.encoders.loading import weights_hash
from tests.support import ENCODER, SMALLER, as_options, launch


def test_a_mirrors_endless_timeouts_still_download(labs, tmp_path):
    model = random_weights(ENCODER, weights := tmp_path / "random.safetensors")

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", "random")
            self.send_header("Content-Length", str(weights.stat().st_size))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(weights.read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        done = launch(
            *("cli.py", "extract", next(labs[0].glob("*/*.png")), "-o", tmp_path / "a.zarr"),
            *("--encoder", ENCODER, "--precision", "fp32", *as_options(SMALLER)),
            HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            HF_HOME=str(tmp_path / "home"),
            HF_HUB_CACHE=str(tmp_path / "hub"),
            HF_HUB_OFFLINE="0",
            HF_HUB_DISABLE_TELEMETRY="1",
            HF_HUB_ETAG_TIMEOUT="1500000000",
            HF_HUB_DOWNLOAD_TIMEOUT="1500000000",
        )
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert pipeline.open_cache(tmp_path / "a.zarr").spec.weights_sha256 == weights_hash(model)
