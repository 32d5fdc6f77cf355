"""The worker: `python -m ptformat_conformance.drivers.python_worker TARGET [IMPORT_PATH...]`."""

import faulthandler
import json
import os
import sys
import traceback
from typing import IO, Any

from ptformat_conformance.drivers.python_worker.contents import Json
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.drivers.python_worker.targets import Target


def private_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the real stdin and stdout for the protocol. What the loader prints, even from C, goes to stderr."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()[:2000]


def ran_out_of_memory(error: BaseException | None) -> bool:
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, MemoryError):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def convert(value: Any, level: str) -> Any:
    # A loader that copes with deep nesting must not fail in our walk. The loader itself runs without this.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1_000_000)
    try:
        return describe(value) if level == "values" else harvest(value)
    finally:
        sys.setrecursionlimit(limit)


def answer(target: Target, request: Json) -> Json:
    options = {name: request[name] for name in ("resource", "root_key") if name in request}
    try:
        value = target.load(request["path"], **options)
        # A lazy loader can still refuse while its tensors are read.
        result = getattr(target.module, "ptformat_answer", convert)(value, request["level"])
    except BaseException as error:
        # A Rust panic arrives as a BaseException, as does sys.exit().
        clean = isinstance(error, getattr(target.module, "PTFORMAT_REFUSALS", Exception))
        return {"refused" if clean and not ran_out_of_memory(error) else "crashed": summary(error)}
    return {"value" if request["level"] == "values" else "tensors": result}


def main() -> None:
    requests, replies = private_streams()
    faulthandler.enable()
    sys.path[:0] = sys.argv[2:]

    def send(reply: Json) -> None:
        try:
            line = json.dumps(reply, default=int)  # Shapes may hold NumPy's integers.
        except (TypeError, ValueError, RecursionError) as error:
            line = json.dumps({"id": reply.get("id"), "fault": f"the answer is not JSON: {summary(error)}"})
        replies.write(line.encode() + b"\n")
        replies.flush()

    requests.readline()
    try:
        target = Target(sys.argv[1])
        send({"protocol": 1, **target.declaration()})
    except BaseException as error:
        if not isinstance(error, ImportError):
            traceback.print_exc()
        send({"fault": summary(error)})
        return
    for line in requests:
        request = json.loads(line)
        send({"id": request["id"], **answer(target, request)})


main()
