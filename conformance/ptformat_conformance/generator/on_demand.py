"""The frozen corpus, with the cases that are made for each run."""

from collections.abc import Collection

from ptformat_conformance.model.corpus import Corpus, frozen_corpus


def corpus_with(profiles: Collection[str], subject: str = "loader") -> Corpus:
    if subject == "writer":
        from ptformat_conformance.generator.writer_cases import writer_corpus

        return writer_corpus(profiles)
    if "scale" not in profiles:
        return frozen_corpus()
    from ptformat_conformance.generator import scale  # It imports the whole generator, which most runs do not need.

    return scale.extended(frozen_corpus())
