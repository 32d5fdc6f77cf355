"""Putting one case to a writer: it saves the value, and the reference, and on request real torch, read the file."""

import contextlib
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from ptformat_conformance.diagnosis.written_files import difference, judge_file
from ptformat_conformance.drivers import environments, implementations
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.drivers.temporary import temporary_folder, writing_temporary_files
from ptformat_conformance.generator.writer_values import profiles_of, tensors_in
from ptformat_conformance.judge.results import FAILURES, SILENT, Result
from ptformat_conformance.judge.values import FACTS
from ptformat_conformance.model.containers import LOAD_MODES
from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.model.protocol import AdapterError, Request
from ptformat_conformance.model.writing import SaveRequest, WriterDeclaration
from ptformat_inspector.atomic_write import require_replaceable
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.torch_releases import torch_release

DISAGREES = "torch-disagrees"
"""Stands for the rule in a warning that real torch does not bear the judge out."""


def start_torch(python: str, caps: Caps) -> Driver:
    try:
        found = str(environments.torch_python()) if python == "bundled" else python
        module = f"{implementations.PYTHON_WORKER}.torch_modes"
        return implementations.start(module, frozen_corpus(), caps, {}, python=found)
    except AdapterError as error:
        raise AdapterError(f"no torch for --writer-torch: {str(error).replace('--python=', '')}") from None


@dataclass
class WriterJudge:
    writer: Driver
    out: Path
    """The folder in which failing files are kept."""
    torch: Driver | None = None

    @property
    def declaration(self) -> WriterDeclaration:
        assert isinstance(self.writer.declaration, WriterDeclaration)
        return self.writer.declaration

    def kept(self, case: Case) -> Path:
        return self.out / f"{case.id}.pt"

    def __call__(self, case: Case, keep: bool = False) -> Result:
        if reason := self._unclaimed(case):
            return Result("skipped", reason)
        with temporary_folder() as folder:
            target = folder / case.data["input"]["path"]
            if old := b"\xee" * case.data["input"].get("existing_bytes", 0):
                with writing_temporary_files():
                    target.write_bytes(old)
            reply = self.writer.ask(SaveRequest(case, "values", target=target))
            if reply.kind != "saved":
                result = Result("crash" if reply.kind == "crashed" else reply.kind, reply.body)
            elif not target.is_file() or (old and target.read_bytes() == old):
                result = Result(
                    "dropped", "the writer reported success, and wrote no file at the path", "no file is written"
                )
            else:
                result = self._read_back(case, target)
            if keep:
                _keep(target if result.outcome in FAILURES else None, self.kept(case))
            return result

    def _unclaimed(self, case: Case) -> str | None:
        claimed = self.declaration
        if case.profile not in (*claimed.profiles, "fuzz"):
            return f"the profile {case.profile} is not claimed"
        for profile in sorted(profiles_of(case.expect["value"]) - {*claimed.profiles}):
            return f"the profile {profile} is not claimed"
        for dtype in sorted({tensor["dtype"] for tensor in tensors_in(case.expect["value"])} - {*claimed.dtypes}):
            return f"the dtype {dtype} is not claimed"
        return None

    def _read_back(self, case: Case, path: Path) -> Result:
        result, loads = judge_file(path, case.expect["value"], self.declaration)
        if not self.torch:
            return result
        # No release maps a legacy file, and the verdict does not hang on whether this one takes it by default.
        left_out = ("mmap", *["weights_only"] * _refuses_legacy(self.torch))
        modes = [mode for mode in LOAD_MODES if mode not in left_out or self.declaration.container != "legacy"]
        seen = {mode: self._through_torch(self.torch, case, path, mode) for mode in modes}
        failure = next((one for one in seen.values() if one.outcome in FAILURES), None)
        doubts = []
        if loads is not None and "weights_only" in seen and loads != (seen["weights_only"].outcome != "invalid"):
            doubts.append(f"torch.load was expected to {'take' if loads else 'refuse'} the file, and did not")
        elif failure and result.outcome == "pass":
            doubts.append("the reference finds no fault in the file, and real torch does")
        elif not failure and result.outcome in SILENT and result.symptom != FACTS["device"]:  # It loads to the CPU.
            doubts.append("real torch reads the value that was sent, and the reference does not")
        worst = failure if failure and result.outcome == "pass" else result
        return replace(worst, warnings=(*result.warnings, *(f"{DISAGREES}: {doubt}" for doubt in doubts)))

    def _through_torch(self, torch: Driver, case: Case, path: Path, mode: str) -> Result:
        file = Case({"id": case.id, "input": {"path": path.name, "resource": mode}}, path.parent)
        reply = torch.ask(Request(file, "values"))
        if reply.kind != "value":
            outcome = "wrong" if reply.kind == "undescribed" else "invalid"
            return Result(outcome, f"real torch, in the mode {mode}: {reply.body}", "real torch does not read the file")
        found = difference(case.expect["value"], reply.body, self.declaration.conversions)
        return found.at(f"real torch, in the mode {mode}") if found else Result("pass")


def _refuses_legacy(torch: Driver) -> bool:
    try:
        return not torch_release(torch.declaration.version).takes_legacy
    except BadRequest:  # It is newer than those known, or too old to have the mode.
        return True


def _keep(written: Path | None, kept: Path) -> None:
    """Remove what an earlier run kept for this case, and keep `written` in its place."""
    try:
        require_replaceable(kept)
        with contextlib.suppress(OSError):
            kept.unlink()
        if written and written.is_file():
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(written, kept)
    except OSError as error:
        raise AdapterError(f"cannot keep the failing file as {kept}: {error.strerror}; see --writer-out") from None
