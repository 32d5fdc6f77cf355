"""Loaders that get a process for each file: `once:`, which prints its answer, and `convert:`, which writes it."""

import os
import re
from abc import abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path

from ptformat_conformance.drivers.converter_output import Unreadable, read_output
from ptformat_conformance.drivers.driver import Driver, death
from ptformat_conformance.drivers.process import LONGEST_OUTPUT, TOO_LONG, Caps, OutOfMemory, OutOfTime, how_it_ended
from ptformat_conformance.drivers.python_worker.contents import LARGEST_INLINE
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.model import protocol
from ptformat_conformance.model.corpus import Corpus, Json
from ptformat_conformance.model.messages import PANIC, gist
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply, Request

REFUSAL_STATUSES = (1,)
# What a shell script or a batch file exits with when it cannot run a program.
NOT_RUN = (126, 127, 9009)
PLACEHOLDER = re.compile(r"\{(input|output|level|root_key|resource|hash_above)\}")


class TooMuchOutput(OutOfMemory):
    pass


class OneShot(Driver):
    def __init__(
        self,
        command: Sequence[str],
        corpus: Corpus,
        caps: Caps,
        declared: Json,
        transcript: Transcript | None = None,
        refusals: Collection[int] = REFUSAL_STATUSES,
    ) -> None:
        self.command, self.refusals = command, refusals
        used = {name for word in command for name in PLACEHOLDER.findall(word)}
        able = {"resources": "resource" in used, "root_keys": "root_key" in used}
        self.declaration = Declaration.parse(able | declared, corpus)
        self._check(used)
        super().__init__(caps, transcript)

    @abstractmethod
    def _check(self, placeholders: set[str]) -> None: ...

    @abstractmethod
    def _success(self, request: Request, stdout: str, output: Path) -> Reply: ...

    def _ask(self, request: Request, path: Path) -> Reply:
        output = self.scratch.new_output_folder()
        values = {"input": str(path), "output": str(output / "converted.safetensors"), "level": request.level}
        values |= {"root_key": request.root_key or "", "resource": request.case.resource or ""}
        values["hash_above"] = str(request.case.hash_above or LARGEST_INLINE)
        try:
            status, stdout, stderr = self._run([PLACEHOLDER.sub(lambda m: values[m[1]], w) for w in self.command])
            return self._failure(status, stdout, stderr) if status else self._success(request, stdout, output)
        except OutOfTime as error:
            self.transcript.add("ended", f"still running after {self.caps.case_seconds:g} s (--case-timeout)")
            return Reply("timeout", str(error))
        except OutOfMemory as error:
            if isinstance(error, TooMuchOutput) and request.case.hash_above:
                raise AdapterError(TOO_LONG) from None
            return Reply("crashed", str(error))

    def _run(self, command: list[str]) -> tuple[int, str, str]:
        process = self._spawn(command)
        stdout = bytearray()
        try:
            process.end_input()
            process.allow(self.caps.case_seconds)
            while line := process.receive():
                self.transcript.add("got", line)
                stdout += line
                if len(stdout) > LONGEST_OUTPUT:
                    raise TooMuchOutput(f"it printed more than {LONGEST_OUTPUT >> 20} MiB")
            status = process.wait()
        finally:
            stderr = self._end(process)
        self.transcript.add("ended", how_it_ended(status))
        return status, stdout.decode("utf-8-sig", "replace"), stderr

    def _failure(self, status: int, stdout: str, stderr: str) -> Reply:
        if status in self.refusals and not PANIC.search(stderr):
            return Reply("refused", gist(stderr) or gist(stdout) or how_it_ended(status))
        if status in NOT_RUN:
            raise AdapterError(f"the command could not run a program: {death(status, stderr).body}")
        return death(status, stderr)


class Once(OneShot):
    def _check(self, placeholders: set[str]) -> None:
        if "output" in placeholders:
            raise AdapterError("a once: command prints its answer; for one that writes {output}, use convert:")
        if self.declaration.level == "values" and "level" not in placeholders:
            raise AdapterError("at the values level the command needs {level}, since some cases ask for tensors")
        if "input" not in placeholders:
            self.command = [*self.command, "{input}"]

    def _success(self, request: Request, stdout: str, output: Path) -> Reply:
        whole = protocol.parse_json(stdout)
        if isinstance(whole, dict | list):
            return Reply.parse(whole if isinstance(whole, dict) else {"tensors": whole}, request.level)
        answers = []
        for line in filter(None, map(str.strip, stdout.split("\n"))):
            if answer := protocol.find_reply(line, has_id=False):
                answers.append(answer)
            else:
                self.chatter = self.chatter or line
        if len(answers) > 1:
            raise AdapterError("the command answered twice")
        if not answers:
            printed = f"text that is not a JSON answer: {self.chatter[:200]!r}" if self.chatter else "nothing"
            raise AdapterError(f"the command exited with status 0, but printed {printed}")
        return Reply.parse(answers[0], request.level)


class Converter(OneShot):
    def _check(self, placeholders: set[str]) -> None:
        if not {"input", "output"} <= placeholders:
            raise AdapterError("a convert: command needs both {input} and {output}")
        if self.declaration.level != "tensors":
            raise AdapterError("a converter's output holds only tensors, so its level is 'tensors'")

    def _success(self, request: Request, stdout: str, output: Path) -> Reply:
        files = sorted(Path(folder, name) for folder, _, names in os.walk(output) for name in names)
        files = list(filter(os.path.isfile, files))
        self.transcript.add("wrote", ", ".join(path.name for path in files) or "nothing at {output}")
        try:
            return Reply.parse(
                {"tensors": read_output(files, request.case.hash_above or LARGEST_INLINE)}, request.level
            )
        except Unreadable as error:
            return Reply("crashed", f"it exited with status 0, but {error}")
