"""`make bench`: the page that opens a file, on a small checkpoint and on a large one with as many tensors."""

import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import Page

from benchmarks.sparse_checkpoint import write_sparse
from benchmarks.speed import Row, best
from website.serving import pick, served_page

TENSORS = 256
# From the choice of the file to the first row of the tree.
TIMER = """() => {
    document.addEventListener("change", () => (window.chosen = performance.now()), true);
    new MutationObserver(() => (window.listed = performance.now()))
        .observe(document.getElementById("values"), { childList: true });
}"""


def seconds_to_list(page: Page, file: Path) -> float:
    pick(page, file)
    assert page.inner_text("#total").startswith(f"{TENSORS} tensors"), page.inner_text("#values")
    return float(page.evaluate("listed - chosen")) / 1000


def seconds_to_show_all(page: Page, file: Path) -> float:
    start = time.perf_counter()
    pick(page, file)
    return time.perf_counter() - start


def peak_of_page() -> float:
    """The greatest resident size, in MiB, of the process that runs the page and its worker."""
    children = psutil.Process().children(recursive=True)
    renderers = [child for child in children if "--type=renderer" in " ".join(child.cmdline())]
    statuses = "".join(Path(f"/proc/{child.pid}/status").read_text() for child in renderers)
    return max(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, served_page() as (page, site):
        files = [write_sparse(Path(folder, f"{size}.pt"), TENSORS, size // TENSORS) for size in (4 << 30, 4 * 10**6)]
        page.goto(f"{site}docs/open.html")
        page.evaluate(TIMER)
        rows = []
        for work, measure, target in (("list", seconds_to_list, 2), ("show all", seconds_to_show_all, None)):
            large, small = best(*(partial(measure, page, file) for file in files))
            rows.append(
                Row(f"browser: {work}", f"4 GiB {large:.2f} s, 4 MB {small:.2f} s", large / small, "<=", target)
            )
        rows.append(Row("browser: both", "peak memory of the page, MiB", peak_of_page(), "<=", 500))
    print(*rows, sep="\n")
    return any(row.missed for row in rows)


if __name__ == "__main__":
    sys.exit(main())
