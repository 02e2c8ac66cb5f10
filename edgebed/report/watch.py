"""A live page for a run in progress. It only reads the run's folder."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from edgebed.report.page import run_page, status_of
from edgebed.report.parts import render
from edgebed.runs.alive import is_alive
from edgebed.runs.folder import Run
from edgebed_core.errors import BadInput

RECENT_S = 5.0


class LivePage(ThreadingHTTPServer):
    """Shows the run in `folder` or, if that is a folder of runs, the newest. It listens on loopback only."""

    def __init__(self, folder: Path, port: int, host: str = "127.0.0.1") -> None:
        """`host` is for a container, whose port Docker publishes on loopback."""
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise BadInput(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self._folder, self._drawing = folder, threading.Lock()
        self._drawn: tuple[Any, str] = None, ""

    def current(self) -> str:
        found = [*self._folder.glob("summary.json")] or [*self._folder.glob("*/summary.json")]
        if not found:
            return render("waiting.html", title=str(self._folder), live=True, reason="")
        try:
            folder = max(found, key=lambda path: path.with_name("scenario.toml").stat().st_mtime).parent
            alive = is_alive(folder)  # before the summary is read, or a run that ends just now would look killed
            run = Run(folder)
            # A lock may not reach from a container or another host, but fresh results do.
            fresh = run.overview["running"] and time.time() - run.overview["updated"] < RECENT_S
            status = status_of(run, alive or fresh)
            audits = [path.stat().st_mtime for path in folder.glob("audit.json")]
            with self._drawing:
                if (key := (folder, run.overview["updated"], run.summary["slots"], status, audits)) != self._drawn[0]:
                    self._drawn = key, run_page(run, status, live=True)
                return self._drawn[1]
        except (BadInput, OSError) as error:  # the folder is being replaced, or is no run of ours
            return render("waiting.html", title=str(self._folder), live=True, reason=str(error))


class _Handler(BaseHTTPRequestHandler):
    server: LivePage
    timeout = 30

    def do_GET(self) -> None:
        # Another site's script can reach loopback under a name of its own; the Host header gives it away.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(403)
        if self.path != "/":
            return self.send_error(404)
        page = self.server.current().encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
