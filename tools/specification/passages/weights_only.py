"""What writers.md says of `weights-only.json`."""

from textwrap import fill

from ptformat_inspector.spec_data import facts
from specification.markdown import code


def allowed_opcodes() -> str:
    """Those that every release accepts, in the order of the pickle machine's tables."""
    releases = facts("weights-only")["releases"]
    names = [opcode["name"] for opcode in facts("opcodes")["opcodes"]]
    allowed = [code(name) for name in names if all(name in release["opcodes"] for release in releases)]
    return fill(f"`weights_only` accepts these {len(allowed)} opcodes: {', '.join(allowed)}.", 120)


PASSAGES = {"allowed-opcodes": allowed_opcodes}
