"""A version 1 adapter that does what script.json says for each file, and logs what it is asked in requests.jsonl.

It knows a file by its hash, since the bytes of a released case never change, and refuses any other file.
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

SCRIPT = json.loads(Path("script.json").read_text())


def step_for(request):
    digest = hashlib.sha256(Path(request["path"]).read_bytes()).hexdigest()
    with open("requests.jsonl", "a") as log:
        print(json.dumps({**request, "digest": digest, "hash_seed": os.environ.get("PYTHONHASHSEED")}), file=log)
    step = SCRIPT["steps"].get(digest, SCRIPT["otherwise"])
    print(step.get("stderr", ""), file=sys.stderr, flush=True)
    held = b"x" * (step.get("mebibytes", 0) << 20)
    time.sleep(step.get("seconds", 0))
    del held
    if "status" in step:
        sys.exit(step["status"])
    return step


def serve():
    time.sleep(SCRIPT.get("seconds_to_start", 0))
    for line in sys.stdin:
        request = json.loads(line)
        if request["op"] == "hello":
            assert request["protocol"] == 1
            reply = SCRIPT["declaration"]
        else:
            step = step_for(request)
            if "stdout" in step:
                print(step["stdout"])
            reply = {"id": request["id"], **step["reply"]}
        print(json.dumps(reply), flush=True)


def once(*words):
    request = dict(word.split("=", 1) for word in words[:-1])
    print(json.dumps(step_for({**request, "path": words[-1]})["reply"]))


def convert(path, output):
    output = output.removeprefix("--out=")
    for ending, content in step_for({"path": path, "output": output})["write"].items():
        target = Path(output + ending)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(bytes.fromhex(content))


{"serve": serve, "once": once, "convert": convert}[sys.argv[1]](*sys.argv[2:])
