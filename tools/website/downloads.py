"""The files that the page of a case offers."""

import shutil
from pathlib import Path

from ptformat_conformance.model.corpus import Corpus
from website.exhibits import Exhibit


def copy_downloads(corpus: Corpus, site: Path) -> None:
    for case in corpus.cases():
        download = site / Exhibit(case).download
        download.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus.root / f"{case.id}.json", download.parent)
        if case.path.is_dir():
            shutil.make_archive(str(download.with_suffix("")), "zip", case.folder, case.path.name)
        else:
            shutil.copy(case.path, download)
