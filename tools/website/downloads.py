"""The files that the site offers: each case, the whole corpus, and the specification's data."""

import shutil
import tempfile
from pathlib import Path

from ptformat_conformance.cli.vendoring import export
from ptformat_conformance.model.corpus import Corpus
from ptformat_inspector import spec_data
from specification.exhibits import Exhibit
from website.staging import DATA

ARCHIVE = "ptformat-corpus"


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
