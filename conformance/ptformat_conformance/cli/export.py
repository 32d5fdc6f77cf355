"""`ptformat export`: the corpus as a folder to vendor."""

import argparse
from pathlib import Path

from ptformat.errors import printable
from ptformat_conformance.cli.vendoring import CannotExport, export
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.selection import BadSelection, Selection, names
from ptformat_inspector.cli.complaints import BAD_USAGE, complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="a new or empty folder, or an earlier export")
    for kind in ("profile", "tag", "rule"):
        described = f"only the cases of these {kind}s, and their twins"
        parser.add_argument(f"--{kind}", metavar="NAME,...", type=names, action="extend", default=[], help=described)


def run(options: argparse.Namespace) -> int:
    corpus = frozen_corpus()
    selection = Selection(profiles=options.profile, tags=options.tag, rules=options.rule)
    if "scale" in selection.opted_in(corpus):
        return complain("the files of the scale profile are made for each run, and cannot be exported", BAD_USAGE)
    try:
        count = export(corpus, selection.cases(corpus), options.folder)
    except (BadSelection, CannotExport) as error:
        return complain(str(error), BAD_USAGE)
    print(printable(f"wrote {count} cases of corpus {corpus.version} to {options.folder}"))
    return 0
