"""A stand-in adapter that starts in milliseconds: `fake.py cmd|once ANSWERS [BEHAVIOUR[@CASE]...] [PATH]`.

It reads no checkpoint. It looks the file's hash up in ANSWERS, and misbehaves as told, on one case or on all.
"""

import hashlib
import json
import os
import sys
import time

way, table = sys.argv[1], json.loads(open(sys.argv[2], "rb").read())  # noqa: SIM115
behaviours = sys.argv[3 : -1 if way == "once" else None]
kept = []


def say(text, end="\n"):
    print(text if isinstance(text, str) else json.dumps(text), end=end, flush="unflushed" not in behaviours)


def start_child(**options):
    import subprocess

    subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)", sys.argv[2]], **options)


def answer(path, reply):
    with open(path, "rb") as file:
        case, tensors = table.get(hashlib.sha256(file.read()).hexdigest(), ("junk", None))
    told = {name for name, _, only in (word.partition("@") for word in behaviours) if only in ("", case)}
    if "mark" in told:
        open(os.environ["PTFORMAT_MARK"], "w").close()
    if "tidy" in told or "sweep" in told:
        import shutil

        shutil.rmtree(os.path.dirname(path if "tidy" in told else os.path.dirname(path)))
    if "child" in told:
        start_child()
    if "daemon" in told:
        start_child(start_new_session=True)
    if "chatter" in told:
        say('loading...\n\n{"level": "info"}\n50%', end="")
    if "garbage" in told:
        return say("Segment 1 of 2")
    if "silent" in told:
        return None
    if "flood" in told or "leak" in told:
        kept.append(b"x" * ((200 if "flood" in told else 40) << 20))
        time.sleep(60 if "flood" in told else 0.15)
    while "babble" in told:
        say("y" * 100)
    if "hang" in told:
        time.sleep(60)
    if "panic" in told:
        print(f"panic: bad pointer {id(reply) | 1 << 40:#x} in {path}\n\ngoroutine {os.getpid()}:", file=sys.stderr)
        os._exit(2)
    if "abort" in told:
        os.kill(os.getpid(), 9)
    if "quit" in told:
        os._exit(0)
    if "bad-json" in told:
        return say('{"id": 1, "refused": "a "quoted" word"}')
    if "bad-tensor" in told:
        tensors = [{"name": "a", "dtype": "float32", "shape": None, "data": ""}]
    if "wrong" in told and tensors:
        tensors = [tensors[0] | {"data": "00" * (len(tensors[0]["data"]) // 2)}, *tensors[1:]]
    if "hostile" in told:
        reply["refused"] = '<script>alert(1)</script> ]]> \x1b[2J\x00 `|` [a](b) "\ud800'
    elif "refuse" in told or tensors is None:
        reply["refused"] = f"cannot read {path} at {time.strftime('%H:%M:%S')}"
    else:
        reply["tensors"] = tensors
    if "no-id" in told:
        del reply["id"]
    if "other-id" in told:
        reply["id"] = "one"
    for _ in range(2 if "twice" in told else 1):
        say(reply)


if way == "once":
    sys.exit(answer(sys.argv[-1], {}))
for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "load":
        answer(request["path"], {"id": request["id"]})
        if "one-answer" in behaviours:
            break
        continue
    if "banner" in behaviours:
        say("Welcome!")
    if "no-hello" in behaviours:
        time.sleep(60)
    if "no-start" in behaviours:
        sys.exit("libfake.so is missing")
    for _ in range(2 if "hello-twice" in behaviours else 1):
        say({"protocol": 2 if "protocol-2" in behaviours else 1, "name": "fake", "version": "1.2"})
    if "hello-only" in behaviours:
        sys.exit(3)
