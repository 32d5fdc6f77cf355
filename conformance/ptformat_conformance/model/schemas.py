"""Holding a stored file to its JSON Schema, which ships with the corpus."""

from typing import Any

from ptformat_conformance.model.corpus import cases_folder, read_json


def misfit(document: Any, schema: str) -> str | None:
    """Where and how `document` first departs from the schema of this name."""
    # Here, because they take longer to import than a short run takes.
    from jsonschema import Draft202012Validator
    from referencing import Registry, Resource

    schemas = {path.name: read_json(path) for path in (cases_folder() / "schemas").glob("*.json")}
    registry: Registry[Any] = Registry().with_resources((n, Resource.from_contents(s)) for n, s in schemas.items())
    for error in Draft202012Validator(schemas[schema], registry=registry).iter_errors(document):
        problem = error.message.replace(repr(error.instance), f"{error.instance!r:.60}")
        return f"{'.'.join(map(str, error.absolute_path)) or 'at the top'}: {problem}"
    return None
