"""One subject at a time, on plain float32 tensors: nothing else in such a file can hide a loader's fault with it."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace

from ptformat_conformance.generator import model
from ptformat_conformance.generator.encoding import CHOICES, MIXED
from ptformat_conformance.generator.tables.arguments import DENSE
from ptformat_conformance.generator.tables.rows import Row
from ptformat_inspector.encoders.zip_builder import Archive, Member

PLAIN = Row("siblings", "plain", "Plain float32 tensors, with {}.", "", layers=())


def _choices() -> Iterator[Row]:
    """Each option of each choice that a writer has."""
    for name, choice in CHOICES.items():
        row = PLAIN.but(rule=choice.rule, profile=choice.profile, containers=choice.containers)
        if name == "early_parameters":
            row = row.but(value=replace(DENSE, parameter=True))
        if choice.containers == ("flat",):
            row = row.but(is_root=True, value=[DENSE.storage.data, b"index"])
        for option in (option for option in choice.options if option != MIXED):
            yield row.reads(f"the {name.replace('_', ' ')} {option}", choices={name: option})


def _subjects() -> Iterator[Row]:
    row = PLAIN.but(profile="tensors")
    yield row.reads("a meta tensor", value=model.Meta("float32", (2, 3)), rule="meta.content")
    yield row.reads("a bare storage", value=DENSE.storage, rule="storage.bare")
    yield row.reads("a parameter", value=replace(DENSE, parameter=True), rule="tensor.parameter")
    row = PLAIN.but(containers=("legacy",))
    yield row.reads("an ordered dict", value=OrderedDict(a=DENSE), rule="value.ordered-dict")
    yield row.reads("the strings of Python 2", choices={"text": "SHORT_BINSTRING"}, rule="pickle.python2-string")
    yield row.reads("a NumPy array", value=model.Array("float32", (2, 3), DENSE.storage.data), rule="numpy.values")

    yield PLAIN.reads(
        "their shards given as a folder",
        containers=("shards",),
        choices={"shard_index": "compact"},
        rule="shards.folder",
        as_folder=True,
    )

    def held(archive: Archive) -> Archive:
        return Archive([Member("model.pt", archive.tobytes())], zip64=False)

    doubt = "It only holds a checkpoint."
    yield PLAIN.reads(
        "a zip around their checkpoint", edit=held, rule="container.holder", profile="bundles", doubt=doubt
    )


ROWS = (*_choices(), *_subjects())
