"""The SHA-256 of each tensor's content, for `ptformat ls --sha256`."""

import hashlib
import json
from collections.abc import Sequence

from ptformat import Limits, Tensor
from ptformat.canonical_form import content_key, is_given_by_parts
from ptformat.files.content_size import ContentSize, enforce_expansion
from ptformat.tensors.kinds import SparseTensor


def hashes(tensors: Sequence[Tensor], limits: Limits, input_size: int) -> list[str | None]:
    """The hash of each tensor. Tied weights are hashed once. Past the limit, nothing is hashed."""
    distinct = {content_key(tensor): tensor for tensor in tensors if tensor.has_content}
    size = ContentSize(limits)
    for tensor in distinct.values():
        for each in (tensor, *(tensor.parts.values() if isinstance(tensor, SparseTensor) else ())):
            size.content(each)
    enforce_expansion(limits, size.distinct + size.tied, input_size)
    digests = {key: _sha256(tensor, limits) for key, tensor in distinct.items()}
    return [digests.get(content_key(tensor)) for tensor in tensors]


def _sha256(tensor: Tensor, limits: Limits) -> str:
    if not is_given_by_parts(tensor):
        return hashlib.sha256(tensor.tobytes(limits)).hexdigest()
    tensor.check_indices(limits)
    parts = [(name, part.dtype, part.shape, _sha256(part, limits)) for name, part in tensor.parts.items()]
    return f"parts:{hashlib.sha256(json.dumps(parts).encode()).hexdigest()}"
