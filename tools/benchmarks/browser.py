"""`make bench`: the page that opens a file, on a small checkpoint and on a large one with as many tensors."""

import re
import sys
import tempfile
from pathlib import Path

import psutil
from playwright.sync_api import Page

from benchmarks.sparse_checkpoint import write_sparse
from benchmarks.speed import Row
from website.serving import pick, served_page

TENSORS, ROUNDS = 256, 3
TIMER = """() => {
    window.shown = {};
    document.addEventListener("change", () => (shown.chosen = performance.now()), true);
    for (const id of ["values", "findings"]) {
        const observer = new MutationObserver(() => (shown[id] = performance.now()));
        observer.observe(document.getElementById(id), { childList: true });
    }
}"""


def seconds(page: Page, file: Path) -> tuple[float, float]:
    """Until the tensors are listed, and until the answer and the findings are there too."""
    pick(page, file)
    assert page.inner_text("#total").startswith(f"{TENSORS} tensors"), page.inner_text("#values")
    assert "torch.load loads it" in page.inner_text("#answer"), page.inner_text("#answer")
    listed, answered = page.evaluate("[shown.values - shown.chosen, shown.findings - shown.chosen]")
    return listed / 1000, answered / 1000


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
        rounds = [[seconds(page, file) for file in files] for _ in range(ROUNDS)]
        rows = []
        for at, (work, target) in enumerate((("browser: list", 2), ("browser: list and explain", None))):
            large, small = (min(times[at] for times in of_file) for of_file in zip(*rounds, strict=True))
            rows.append(Row(work, f"4 GiB {large:.2f} s, 4 MB {small:.2f} s", large / small, "<=", target))
        rows.append(Row("browser: both", "peak memory of the page, MiB", peak_of_page(), "<=", 500))
    print(*rows, sep="\n")
    return any(row.missed for row in rows)


if __name__ == "__main__":
    sys.exit(main())
