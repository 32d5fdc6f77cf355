"""Does the newest torch, with its defaults, load what `convert` makes of each legacy and TorchScript case?

`python -m trials.old_files`. Each tensor that it loads has to be one that the case expects, with the same bytes.
"""

import hashlib
import sys
import tempfile
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from ptformat_conformance.cli.main import main as ptformat
from ptformat_conformance.model.corpus import Case, Json, frozen_corpus
from ptformat_inspector.torch_releases import NEWEST
from trials.explanations import outcomes_of

CONTAINERS = ("legacy", "tar", "torchscript", "model-json")
DESCRIBE = """
import hashlib, torch
def described(value):
    if isinstance(value, torch.Tensor):
        dense = value.to_dense() if value.layout != torch.strided else value
        dense = dense.int_repr() if value.is_quantized else dense.resolve_conj().resolve_neg()
        flat = dense.flatten().clone(memory_format=torch.contiguous_format)
        data = b"" if value.is_meta else flat.view(torch.uint8).numpy().tobytes()
        return [[str(value.dtype).removeprefix("torch."), list(value.shape), hashlib.sha256(data).hexdigest()]]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
    return [each for item in items for each in described(item)]
pass"""


def expected(case: Case) -> list[Json]:
    return [
        {"sha256": hashlib.sha256(bytes.fromhex(tensor.get("data", ""))).hexdigest()} | tensor
        for tensor in case.expect.get("tensors", ())
    ]


def comparison(case: Case, outcome: Json) -> str:
    if outcome["error"]:
        return f"WRONG: {outcome['error'][-300:]!r}"
    wanted = {(tensor["dtype"], tuple(tensor["shape"]), tensor["sha256"]) for tensor in expected(case)}
    loaded = {(dtype, tuple(shape), digest) for dtype, shape, digest in outcome["result"]}
    if loaded - wanted:
        return f"WRONG: the case has no tensor {min(loaded - wanted)}"
    return "loads with every tensor" if loaded == wanted else "loads, without the tensors outside the state dict"


def main() -> int:
    cases = [case for case in frozen_corpus().cases() if case.data["container"] in CONTAINERS]
    cases = [case for case in cases if case.verdict == "load" and case.resource is None and expected(case)]
    results, lines = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate(cases):
            out = str(Path(scratch, f"{number}.pt"))
            with redirect_stdout(StringIO()), redirect_stderr(said := StringIO()):
                if ptformat(["convert", str(case.entry), "-o", out]):
                    results[case.id] = f"refused: {said.getvalue().split(': ', 2)[-1].splitlines()[0][:150]}"
                else:
                    lines[case.id] = f"{DESCRIBE}; value = torch.load({out!r}); result = described(value)"
        outcomes = outcomes_of(lines.values(), NEWEST)
    results |= {case.id: comparison(case, outcomes[lines[case.id]]) for case in cases if case.id in lines}
    for name, result in sorted(results.items()):
        if result != "loads with every tensor":
            print(f"{name}: {result}")
    counts = Counter(result.partition(":")[0] for result in results.values())
    print(f"torch {NEWEST.release}, {len(cases)} cases: {dict(counts)}")
    return int("WRONG" in counts)


if __name__ == "__main__":
    sys.exit(main())
