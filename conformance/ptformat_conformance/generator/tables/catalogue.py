"""Every row."""

from ptformat_conformance.generator.tables import (
    archives,
    arguments,
    bundles,
    dense,
    integers,
    keys,
    pickles,
    scripts,
    sequences,
    siblings,
    sizes,
    special,
)

ROWS = tuple(
    row
    for table in (
        pickles,
        keys,
        arguments,
        dense,
        special,
        archives,
        sequences,
        scripts,
        bundles,
        integers,
        sizes,
        siblings,
    )
    for row in table.ROWS
)
