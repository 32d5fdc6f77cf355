"""Does a loader's `ecosystem` score predict its share of other framework files? `python -m trials.ecosystem`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from ptformat_conformance.drivers import bundled
from ptformat_conformance.model.corpus import Json, read_json
from ptformat_conformance.reports import published_rows
from recipes import frameworks


def score_on(files: Path, name: str) -> Json:
    score = files.with_name(f"{name}.json")
    options = [f"--impl=bundled:{name}", f"--files={files}/*", "--trust-files", f"--score-json={score}"]
    subprocess.run([sys.executable, "-m", "pytest", "conformance", *options], stdout=subprocess.DEVNULL)
    return dict(read_json(score))


def percent(tally: Json) -> int:
    return int(100 * tally["passed"] // tally["counted"])


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp()).resolve()
    files = folder / "files"
    if not files.exists():
        files.mkdir(parents=True)
        writer = [str(frameworks.python()), "-W", "ignore", str(Path(__file__).with_name("framework_files.py"))]
        subprocess.run(writer, cwd=files, env=frameworks.environment(), check=True)
    print(f"The files and their scores are in {folder}\n\n| Loader | `ecosystem` | Other files | Difference |")
    for name, row in published_rows.rows().items():
        if name in bundled.names() and "ecosystem" in row["declaration"]["profiles"]:
            published, other = percent(row["profiles"]["ecosystem"]), percent(score_on(files, name)["total"])
            print(f"| {name} | {published}% | {other}% | {other - published:+} |", flush=True)


if __name__ == "__main__":
    main()
