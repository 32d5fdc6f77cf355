"""From a request, through the loader, to a reply."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from ptformat_conformance.drivers.python_worker.contents import LARGEST_INLINE, Json
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.drivers.python_worker.laziness import RaisedByLoader, calling_the_loader

DEEPEST_CALL = 20_000
MOST_FRAMES, LONGEST_TRACEBACK = 50, 20_000


def answer(load: Callable[..., Any], adapter: object, request: Json) -> tuple[Json, BaseException | None]:
    """The reply, and the exception behind it if there is one. `adapter` is the module that `load` came from."""
    options = {name: request[name] for name in ("resource", "root_key") if name in request}
    try:
        with calling_the_loader():
            value = load(request["path"], **options)
        if not hasattr(adapter, "ptformat_answer"):
            return _reply(value, request), None
        with calling_the_loader():
            return _finished(adapter.ptformat_answer(value, request["level"]), request), None
    except RaisedByLoader as raised:
        error = raised.__cause__ or raised
        return failure(error, adapter), error
    except Exception as error:
        return {"fault": summary(error), "loaded": True}, error


def failure(error: BaseException, adapter: object) -> Json:
    clean = isinstance(error, getattr(adapter, "PTFORMAT_REFUSALS", Exception)) and not _ran_out_of_memory(error)
    return {"refused" if clean else "crashed": summary(error)}


def with_traceback(reply: Json, error: BaseException | None) -> Json:
    """Add where the loader raised its error, without the frames of this worker."""
    if error is None or "fault" in reply:
        return reply
    frames, ours = error.__traceback__, (os.path.dirname(__file__), os.path.dirname(contextlib.__file__))
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) in ours:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames, -MOST_FRAMES)
    return reply | {"traceback": "".join(line[:2000] for line in lines)[-LONGEST_TRACEBACK:]}


def _reply(value: Any, request: Json) -> Json:
    if request["level"] == "tensors":
        return _finished(harvest(value), request)
    # A loader that copes with deep nesting must not fail in our walk. The loader itself runs without this.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, DEEPEST_CALL))
    try:
        return {"value": describe(value)}
    finally:
        sys.setrecursionlimit(limit)


def _finished(result: Any, request: Json) -> Json:
    if request["level"] == "values":
        return {"value": result}
    if not isinstance(result, (list, Iterator)):
        return {"tensors": result}
    return {"tensors": [_hashed(tensor, request.get("hash_above", LARGEST_INLINE)) for tensor in result]}


def _hashed(tensor: Any, above: int) -> Any:
    data = tensor.get("data") if isinstance(tensor, dict) else None
    if not isinstance(data, str) or len(data) <= 2 * above:
        return tensor
    rest = {key: item for key, item in tensor.items() if key != "data"}
    return rest | {"sha256": hashlib.sha256(bytes.fromhex(data)).hexdigest()}


def summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()[:2000]


def _ran_out_of_memory(error: BaseException | None) -> bool:
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, MemoryError):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
