"""The files that the site offers: each case, the whole corpus, the specification's data, and the source."""

import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import ptformat
from ptformat_conformance.cli.vendoring import export
from ptformat_conformance.model.corpus import Corpus
from ptformat_inspector import spec_data
from specification.exhibits import Exhibit
from specification.rules import PROJECT
from website.staging import DATA

ARCHIVE = "ptformat-corpus"
SDIST = f"ptformat-{ptformat.__version__}.tar.gz"


def build_sdist(site: Path) -> None:
    options = ["--no-isolation"] if find_spec("hatchling") else []  # Isolation would fetch it again.
    command = [sys.executable, "-m", "build", "--sdist", *options, "--outdir", str(site), str(PROJECT)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"the sdist could not be built:\n{done.stdout}{done.stderr}")


def copy_downloads(corpus: Corpus, site: Path) -> None:
    shutil.copytree(spec_data.FOLDER, site / DATA)
    with tempfile.TemporaryDirectory() as folder:
        export(corpus, corpus.cases(), Path(folder, ARCHIVE))
        shutil.make_archive(str(site / ARCHIVE), "zip", folder, ARCHIVE)
    for case in corpus.cases():
        download = site / Exhibit(case).download
        download.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus.root / f"{case.id}.json", download.parent)
        if case.path.is_dir():
            shutil.make_archive(str(download.with_suffix("")), "zip", case.folder, case.path.name)
        else:
            shutil.copy(case.path, download)
