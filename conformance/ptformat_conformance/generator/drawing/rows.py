"""Drawing a row of the tables of edge cases, with a tensor and an encoding around it."""

from collections.abc import Collection

from ptformat_conformance.generator.drawing.encodings import draw_encoding
from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.drawing.tensors import Tensors
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.files import File
from ptformat_conformance.generator.model import Tensor
from ptformat_conformance.generator.tables.catalogue import ROWS
from ptformat_conformance.generator.tables.rows import Row, file_of, without
from ptformat_conformance.model.dtypes import EARLY_DTYPES


def rows_within(profiles: Collection[str], containers: Collection[str]) -> list[Row]:
    """Each with just those of its containers that are within reach."""
    narrowed = (
        row.but(
            containers=tuple(name for name in row.containers if name in containers and row.profile_in(name) in profiles)
        )
        for row in ROWS
        if row.table != "siblings"  # Any drawn file can have their subjects.
    )
    return [row for row in narrowed if row.containers]


def draw_row(source: Source, profiles: Collection[str], row: Row) -> File:
    container = row.containers[source.number("container", len(row.containers) - 1)]
    layers = [layer for layer in row.layers if layer in profiles]
    drawn = source.part("encoding", lambda inner: draw_encoding(inner, container, layers, doubtful=False))
    # Bytes after STOP could make up for what a fault takes away.
    encoding = Encoding(container, drawn.salt, **without(drawn.choices, "after_stop"))
    return file_of(row, encoding, source.part("first", _first_tensor))


def _first_tensor(source: Source) -> Tensor:
    tensors = Tensors("export", ())  # The plainest: on the CPU, and with no storage views.
    shape = tensors.shape(source, least_rank=1, may_be_empty=False)
    return tensors.view(source, source.pick("dtype", EARLY_DTYPES), shape)
