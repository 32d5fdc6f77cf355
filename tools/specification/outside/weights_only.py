"""`weights-only.json` has this torch's lists."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ptformat_inspector.spec_data import facts

PROBE = Path(__file__).parents[1] / "probes" / "weights_only.py"


def differences() -> Iterator[str]:
    live = json.loads(subprocess.run([sys.executable, PROBE], capture_output=True, check=True).stdout)
    recorded = {entry["release"]: entry for entry in facts("weights-only")["releases"]}
    if live != recorded.get(live["release"]):
        yield f"the entry for {live['release']} is not what probes/{PROBE.name} prints"
