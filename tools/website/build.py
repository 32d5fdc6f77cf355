"""`make site`: check that spec, reference and corpus agree, build the site, and follow its links."""

import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from specification.rules import PROJECT
from website import checks
from website.catalogue import catalogue
from website.downloads import build_sdist, copy_downloads
from website.links import broken_links
from website.loader_pages import loader_page
from website.navigation import toctrees
from website.opener import copy_opener
from website.search import copy_search_library
from website.staging import RESULTS, Stage

MOST_PROBLEMS_SHOWN = 60
WRITTEN_LAST = "objects.inv"


def run_sphinx(stage: Stage, site: Path) -> bool:
    """Whether it finished without a warning."""
    settings = ["-c", str(Path(__file__).parent), "-D", f"linked_sources={','.join(stage.linked_sources)}"]
    with tempfile.TemporaryDirectory() as work:
        stage.write(Path(work, "pages"))
        return not build_main(["-q", "-W", *settings, "-d", f"{work}/doctrees", f"{work}/pages", str(site)])


def build(site: Path) -> list[str]:
    """Return the problems. The site is built in spite of them, so that they can be looked at."""
    contents, stage = catalogue(), Stage(PROJECT)
    problems = checks.problems(contents)
    stage.add_written_pages()
    stage.pages["index.md"] += toctrees(stage.pages)
    for name in contents.results:
        stage.add_page(f"{RESULTS}/{name}.md", loader_page(contents, name))
    for name in contents.writers.results:
        stage.add_page(f"{RESULTS}/writers/{name}.md", contents.writers.page(name))
    if not run_sphinx(stage, site):
        problems.append("Sphinx gave the warnings or errors above")
    if not (site / WRITTEN_LAST).exists():
        return problems
    copy_downloads(contents.corpus, site)
    build_sdist(site)
    copy_search_library(site)
    copy_opener(contents, site)
    return [*problems, *broken_links(site)]


def main() -> int:
    site = PROJECT / "build" / "site"
    site.parent.mkdir(exist_ok=True)
    # The old site stays readable until the new one is whole.
    with tempfile.TemporaryDirectory(dir=site.parent) as folder:
        problems = build(Path(folder, "site"))
        if Path(folder, "site", WRITTEN_LAST).exists():
            shutil.rmtree(site, ignore_errors=True)
            Path(folder, "site").rename(site)
    for problem in problems[:MOST_PROBLEMS_SHOWN]:
        print(problem, file=sys.stderr)
    print(f"problems: {len(problems)}" if problems else f"built {site / 'index.html'}")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
