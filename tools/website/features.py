"""The features that the site filters cases by: what a case was made to test, and what its file is found to have."""

import ptformat
from ptformat.tensors.kinds import DenseTensor
from ptformat_conformance.model.corpus import VALID, Case
from ptformat_conformance.model.feature_table import shipped_table

# The tags that stand for a feature of the inspector's, where they are spelt differently.
TAGS = {
    "empty-tensor": "empty",
    "location": "device",
    "int-key": "int-keys",
    "in-sequence": "sequence",
    "nested-dict": "nested",
    "tensor-state": "tensor-attributes",
    "deflated-storage": "deflate",
    "deflated-record": "deflate",
    "permuted": "strides",
    "gaps": "strides",
    "overlapping": "strides",
    "unusual-strides": "strides",
    "expanded": "strides zero-stride",
    "kind:nested": "nested-tensor",
    "kind:storage": "bare-storage",
    "kind:numpy_array": "numpy numpy-array",
    "kind:numpy_scalar": "numpy",
    **{f"kind:sparse_{layout}": f"sparse sparse-{layout}" for layout in ("coo", "csr", "csc", "bsr", "bsc")},
}


def features_by_case(cases: list[Case]) -> dict[str, list[str]]:
    """Only the corpus's own tags are used, so that a filter has one name for each thing."""
    known = {tag for case in cases for tag in case.data["tags"]}
    return {case.id: sorted(known & {*case.data["tags"], *_found_in(case)}) for case in cases}


def _found_in(case: Case) -> set[str]:
    found = {tag for feature in shipped_table().features.get(case.id, ()) for tag in _tags(feature)}
    if "big-endian" in case.id:  # The inspector knows only a zip's byte order, and not NumPy's or a legacy file's.
        found.add("big-endian")
    if "shared-storage" in found and case.verdict in VALID and _has_one_view_twice(case):
        found.add("tied")
    return found


def _tags(feature: str) -> list[str]:
    """An opcode's tag is left to the cases that test it: every file has the common ones."""
    if feature in TAGS:
        return TAGS[feature].split()
    return [feature.removeprefix("dtype:").removeprefix("kind:").replace("protocol:", "protocol-")]


def _has_one_view_twice(case: Case) -> bool:
    """`state_dict()` saves a tied weight as two tensors with the same storage, offset, shape and strides."""
    try:
        rows = ptformat.listing(ptformat.load(case.entry, resource=case.resource))
    except ptformat.FormatError:
        return False
    dense = [row.tensor for row in rows if isinstance(row.tensor, DenseTensor) and 0 not in row.tensor.shape]
    return len({(own.storage, own.offset, own.shape, own.strides) for own in dense}) < len(dense)
