"""`python -m writer_mutants.mechanical`: every small edit to the Go writer, so bugs that nobody chose.

It lists the edits that change no outcome and no warning, and says whether they change any file.
"""

import hashlib
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from mutants.operators import Mutant, mutants_of
from mutants.subjects import Stillborn, go_program
from ptformat_conformance.drivers import bundled, implementations
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.writing import SaveRequest
from ptformat_conformance.plugin.writer_judge import WriterJudge
from writer_mutants.campaign import said

GO_WRITER = bundled.adapters_folder() / "go-writer"
SOURCES = ("archive.go", "pickle.go", "tensor.go")


def files_written(mutant: Mutant | None) -> str | None:
    """A digest of them all, or None if a case catches the edit."""
    with tempfile.TemporaryDirectory() as name:
        command, target = f"cmd:'{go_program(mutant, Path(name), GO_WRITER)}'", Path(name, "model.pt")
        with closing(implementations.start(command, writer_corpus(), Caps(memory_mib=1024), {})) as writer:
            judge, digest = WriterJudge(writer, Path()), hashlib.sha256()
            for case in writer_corpus().cases():
                if said(result := judge(case)):
                    return None
                if result.outcome == "skipped":
                    continue
                writer.ask(SaveRequest(case, "values", target=target))
                digest.update(target.read_bytes())
    return digest.hexdigest()


def main() -> None:
    unedited, counts = files_written(None) or sys.exit("the writer fails with no edit"), Counter[str]()
    for mutant in (mutant for name in SOURCES for mutant in mutants_of(GO_WRITER / name, GO_WRITER)):
        try:
            files = files_written(mutant)
        except Stillborn:
            continue
        fate = "caught" if files is None else "write the same files" if files == unedited else "write other files"
        counts[fate] += 1
        if files:
            print(f"{fate:22}{mutant.name}", flush=True)
    print("", f"{counts.total():5} edits compile", *(f"{count:5} {fate}" for fate, count in counts.items()), sep="\n")


main()
