"""The worker: `python -m ptformat_conformance.drivers.python_worker TARGET [IMPORT_PATH...]`."""

import faulthandler
import json
import os
import sys
import traceback
from typing import IO

from ptformat_conformance.drivers.python_worker.answers import answer, summary, with_traceback
from ptformat_conformance.drivers.python_worker.contents import Json
from ptformat_conformance.drivers.python_worker.saving import save
from ptformat_conformance.drivers.python_worker.targets import Target


def private_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the real stdin and stdout for the protocol. What the loader prints, even from C, goes to stderr."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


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

    for_writer = json.loads(requests.readline() or "{}").get("subject") == "writer"
    try:
        target = Target(sys.argv[1], for_writer)
        send({"protocol": 1, **target.declaration()})
    except BaseException as error:
        if not isinstance(error, ImportError):
            traceback.print_exc()
        send({"fault": summary(error)})
        return
    for line in requests:
        request = json.loads(line)
        if for_writer:
            send({"id": request["id"], **save(target.function, target.module, request)})
        else:
            send({"id": request["id"], **with_traceback(*answer(target.function, target.module, request))})


main()
