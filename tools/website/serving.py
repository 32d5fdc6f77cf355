"""The built site in Chromium, served on this machine, for the tests and the benchmark of the page that opens a file."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from specification.rules import PROJECT

SITE = PROJECT / "build" / "site"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *values: object) -> None:
        pass


@contextmanager
def served_page() -> Iterator[tuple[Page, str]]:
    """A blank page, and the address of the site."""
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or set CHROMIUM to its path"
    assert (SITE / "index.html").exists(), "run `make site` first"
    handler = partial(QuietHandler, directory=str(SITE))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.set_default_timeout(120_000)
            yield page, f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def pick(page: Page, path: Path) -> None:
    """Choose a file or a folder, and wait until all is shown."""
    page.evaluate("document.getElementById('opened').ariaBusy = null")
    page.set_input_files("#pick-folder" if path.is_dir() else "#pick-file", path)
    page.wait_for_selector("#opened[aria-busy=false]")
