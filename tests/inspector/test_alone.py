"""The inspector works where the suite's dependencies are not installed, as in a browser."""

import subprocess
import sys

from ptformat_conformance.model.corpus import frozen_corpus

ABSENT = "ptformat_conformance pytest hypothesis jsonschema psutil filelock rich safetensors"
PROGRAM = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT.split()}))
from ptformat_inspector.cli.main import COMMANDS, main
for command in COMMANDS:
    output = ["-o", command + ".pt"] if command in ("convert", "reduce") else []
    assert main([command, sys.argv[1], *output]) == 0, command
"""


def test_each_command_runs_without_the_suite(tmp_path):
    file = frozen_corpus().case("core/state-dict").path
    done = subprocess.run([sys.executable, "-c", PROGRAM, file], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "torch.load loads it" in done.stdout
    assert {path.name for path in tmp_path.iterdir()} == {"convert.pt", "reduce.pt"}
