"""Gives the runner the replies in a table, by the content of the input: adapter.py TABLE"""

import hashlib
import json
import os
import sys
from pathlib import Path


def key(files, suffix):
    return hashlib.sha256(b"".join(sorted(file.read_bytes() for file in files))).hexdigest() + suffix


if __name__ == "__main__":
    table = json.loads(Path(sys.argv[1]).read_bytes())
    for request in map(json.loads, sys.stdin):
        if request["op"] == "hello":
            reply = {"protocol": 1, "conversions": [], "root_keys": False}
        else:
            path = Path(request["path"])
            folder = [parent for parent in path.parents if parent.name.startswith("model-")][-1]
            files = filter(Path.is_file, folder.rglob("*"))
            reply = {"id": request["id"], **table.get(key(files, path.suffix), {"refused": "it is no case"})}
            if reply.pop("runs", False):
                Path(os.environ["PTFORMAT_MARK"]).touch()
        print(json.dumps(reply), flush=True)
