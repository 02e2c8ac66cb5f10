"""A live page for a run in progress. It only reads the run's folder."""

import threading
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from edgebed.report.page import body, document
from edgebed.runs.folder import Run
from edgebed_core.errors import BadInput

STALE_S = 15.0
_SCRIPT = """<script>
async function refresh() {
  if (!document.hidden) {
    try { document.querySelector("main").innerHTML = await (await fetch("body")).text(); } catch {}
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 1000);
</script>"""


class LivePage(ThreadingHTTPServer):
    """Shows the run in `folder` or, if that is a folder of runs, the newest. It listens on loopback only."""

    def __init__(self, folder: Path, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise BadInput(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self._folder, self._drawing = folder, threading.Lock()
        self._drawn: tuple[Any, str] = None, ""

    def current(self) -> str:
        found = [*self._folder.glob("summary.json")] or [*self._folder.glob("*/summary.json")]
        try:
            run = Run(max(found, key=lambda path: path.with_name("scenario.toml").stat().st_mtime).parent)
            overview = run.overview
        except (ValueError, OSError):
            return f"<h1>edgebed</h1><p>Waiting for a run in {escape(str(self._folder))}</p>"
        if overview["running"] and time.time() - overview["updated"] < STALE_S:
            run.summary["status"] = "running"
        with self._drawing:
            if (key := (run.path, overview["updated"], run.summary["status"])) != self._drawn[0]:
                self._drawn = key, body(run)
            return self._drawn[1]


class _Handler(BaseHTTPRequestHandler):
    server: LivePage
    timeout = 30

    def do_GET(self) -> None:
        # Another site's script can reach loopback under a name of its own; the Host header gives it away.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(403)
        if self.path not in ("/", "/body"):
            return self.send_error(404)
        text = self.server.current()
        page = (text if self.path == "/body" else document("edgebed watch", text, _SCRIPT)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
