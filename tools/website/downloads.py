"""The files that the site offers: each case, and the specification's data."""

import shutil
from pathlib import Path

from ptformat_conformance.model.corpus import Corpus
from ptformat_inspector import spec_data
from specification.exhibits import Exhibit
from website.staging import DATA


def copy_downloads(corpus: Corpus, site: Path) -> None:
    shutil.copytree(spec_data.FOLDER, site / DATA)
    for case in corpus.cases():
        download = site / Exhibit(case).download
        download.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus.root / f"{case.id}.json", download.parent)
        if case.path.is_dir():
            shutil.make_archive(str(download.with_suffix("")), "zip", case.folder, case.path.name)
        else:
            shutil.copy(case.path, download)
