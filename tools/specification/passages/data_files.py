"""The table of the files in `spec/data`, as their schemas describe them."""

from ptformat_conformance.model.corpus import read_json
from ptformat_inspector.spec_data import FOLDER
from specification.markdown import table


def data_files() -> str:
    rows = [
        [f"[`{path.name}`](data/{path.name})", read_json(path)["description"], f"[schema](data/schemas/{path.name})"]
        for path in sorted((FOLDER / "schemas").glob("*.json"))
    ]
    return table(["File", "Holds", "Fields"], rows)


PASSAGES = {"data-files": data_files}
