"""A stand-in for Zenodo, on the loopback address."""

import hashlib
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers["Range"][6:-1]) if server.ranges else 0
        server.starts.append(start)
        self.send_response(206 if server.ranges else 200)
        self.send_header("Content-Length", str(len(server.data) - start))
        self.end_headers()
        body = server.data[start : server.cut]
        try:
            for at in range(0, len(body), 1 << 14):
                self.wfile.write(body[at : at + (1 << 14)])
                time.sleep(server.pause)
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass


@contextmanager
def serving(data, catalogue, pause=0):
    """Serve `data` as the data set `tiny`, and write a catalogue that lists it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.data, server.cut, server.ranges, server.starts, server.pause = (
            data,
            None,
            True,
            [],
            pause,
        )
        entry = {
            "url": f"http://127.0.0.1:{server.server_port}/files/tiny.zip",
            "bytes": len(data),
            "md5": hashlib.md5(data).hexdigest(),
            "licence": "CC0",
            "citation": "synthetic tissue",
        }
        catalogue.write_text(yaml.safe_dump({"tiny": entry}))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
