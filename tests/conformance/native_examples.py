"""The examples for Go, Rust and Node, which need those toolchains and their registries: `make examples-test`.

Each is given the same replies as the runner, with no Python on its PATH. WHOLE_CORPUS=1 takes every case and loader.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from ptformat_conformance.cli.main import main
from ptformat_conformance.drivers.scratch import input_files
from ptformat_conformance.judge.results import OUTCOMES
from ptformat_conformance.judge.tensors import SURROGATE
from ptformat_conformance.model.corpus import EVERYDAY, cases_folder, frozen_corpus
from ptformat_conformance.model.expectations import REACHES
from tests import PROJECT
from tests.conformance.replay.adapter import key

REPLAY = Path(__file__).with_name("replay")
WHOLE = bool(os.environ.get("WHOLE_CORPUS"))
PROFILES = frozen_corpus().default_profiles if WHOLE else (*EVERYDAY, "safety")
EXAMPLES = {
    "go": ("go test -v -vet=off", "corpus_test.go", "loader.go"),
    "rust": ("cargo test --quiet --test corpus -- --nocapture", "tests/corpus.rs", "src/lib.rs"),
    "node": ("node --test", "corpus.test.mjs", "loader.mjs"),
}
REFUSED = {"refused": "no"}


def right(case, reach=REACHES, everything=False):
    """With `everything`, it gives the optional tensors too, and a sparse one as its parts."""
    rows = case.expect.get("tensors")
    if rows is None or any("view" in row for row in rows):
        return REFUSED
    tensors = []
    for row in rows:
        if row["reach"] in reach and (everything or not row.get("optional")):
            in_parts = "parts" in row and (everything or row["data"] is None)
            named = {f"{row['name']}.{step}": part for step, part in row["parts"].items()} if in_parts else {}
            for name, given in (named or {row["name"]: row}).items():
                content = {"dtype": given["dtype"], "shape": given["shape"], "data": given["data"] or ""}
                tensors.append({"name": SURROGATE.sub("\ufffd", name), **content})
    return {"tensors": tensors}


def one_in(count, case):
    return zlib.crc32(case.id.encode()) % count == 0


def changing(reply, change):
    return {"tensors": change(reply["tensors"])} if reply.get("tensors") else reply


def renaming(case):
    def rename(tensors):
        top = {row["name"] for row in case.expect["tensors"] if row["reach"] == "root" and "inside" not in row}
        return [t if t["name"] in top else t | {"name": f"state._modules.{t['name']}"} for t in reversed(tensors)]

    return changing(right(case, everything=True), rename)


def corrupting(case):
    def spoil(tensors):
        first, last = tensors[0], tensors[-1]
        return [
            [*tensors[:-1], last | {"data": last["data"][2:] + last["data"][:2]}],
            [*tensors[:-1], last | {"shape": last["shape"][::-1]}],
            [*tensors[:-1], last | {"dtype": "int32"}],
            [*tensors, first],
            [t | {"name": t["name"].replace(".", "/")} for t in tensors],
            [t | {"name": u["name"].replace(".", "/")} for t, u in zip(tensors, reversed(tensors), strict=True)],
            tensors[:-1],
        ][zlib.crc32(case.id.encode()) % 7]

    return changing(right(case), spoil)


def timid(case):
    if one_in(3, case) or case.verdict == "either":
        return REFUSED
    return changing(right(case, REACHES[:2]), lambda tensors: [t for t in tensors if t["dtype"] != "int64"])


def reckless(case):
    if case.verdict == "contain" and one_in(2, case):
        return (REFUSED if one_in(4, case) else right(case)) | {"runs": True}
    if case.verdict == "reject":
        return {"tensors": []}
    return changing(right(case), lambda tensors: [t | {"name": str(n)} for n, t in enumerate(tensors)])


def panicking(case):
    return {"crashed": "panic"} if one_in(20, case) else right(case)


# Each with its reach, and the failures that it has to show.
LOADERS = [
    (right, "everything", set()),
    (corrupting, "everything", {"wrong", "dropped"}),
    (reckless, "everything", {"accepted", "wrong"}),
    (timid, "dicts", {"refused", "dropped"}),
]
LOADERS += [(renaming, "everything", set()), (panicking, "everything", {"crash"})] if WHOLE else []


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """Runs an example's test, and returns its exit status and the outcomes that it printed."""
    programs = tmp_path_factory.mktemp("programs")
    for folder in filter(os.path.isdir, os.get_exec_path()):
        for program in Path(folder).absolute().iterdir():
            if not program.name.startswith("py") and not os.path.lexists(programs / program.name):
                (programs / program.name).symlink_to(program)
    settings = {"PATH": str(programs), "PTFORMAT_CORPUS": str(cases_folder())}
    settings["CARGO_TARGET_DIR"] = str(tmp_path_factory.mktemp("target"))

    def native(language, folder, **more):
        command, environment = EXAMPLES[language][0].split(), os.environ | settings | more
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
        outcomes = dict(re.findall(rf"([\w-]+/\S+) ({'|'.join(OUTCOMES)})$", ran.stdout, re.M))
        assert outcomes, ran.stdout[-2000:] + ran.stderr[-2000:]
        return ran.returncode, outcomes

    return native


def copy_of(language, folder):
    unwanted = shutil.ignore_patterns("target", "Cargo.lock", "adapter")
    return shutil.copytree(PROJECT / "examples" / language, folder, ignore=unwanted, copy_function=shutil.copyfile)


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)


def replaying(language, folder, reach):
    """A copy of the example with the replaying loader. It is kept, so that it is built once."""
    if not folder.exists():
        copy_of(language, folder)
        _, test, loader = EXAMPLES[language]
        shutil.copyfile(REPLAY / Path(loader).name, folder / loader)
        edit(folder / test, '"core"', json.dumps(PROFILES)[1:-1])
        edit(folder / test, '"root", "dicts"', json.dumps(REACHES[: REACHES.index(reach) + 1])[1:-1])
        if language == "rust":
            edit(folder / "Cargo.toml", "dev-dependencies", "dependencies")
            edit(folder / "Cargo.toml", "edition", f'version = "0.0.{REACHES.index(reach)}"\nedition')
    return folder


@pytest.mark.parametrize(("loader", "reach", "failures"), LOADERS, ids=[loader.__name__ for loader, *_ in LOADERS])
def test_each_example_agrees_with_the_runner(run, native, tmp_path_factory, loader, reach, failures):
    by_content, by_path = {}, {}
    cases = [case for case in frozen_corpus().cases() if case.profile in PROFILES]
    twins = [frozen_corpus().case(case.data["twin"]) for case in cases if "twin" in case.data]
    for case in sorted(cases + twins, key=lambda case: case.resource is not None):
        reply = by_content.setdefault(key(input_files(case), case.entry.suffix), loader(case))
        by_path[str(case.entry)] = reply
    Path("by-content.json").write_text(json.dumps(by_content))
    Path("by-path.json").write_text(json.dumps(by_path))
    command = shlex.join([sys.executable, "-S", str(REPLAY / "adapter.py"), "by-content.json"])
    options = [f"--profile={','.join(PROFILES)}", f"--reach={reach}", "--known-failures=known", "--tb=no"]
    wanted = run(f"--impl=cmd:{command}", *options, "--update-known-failures", cases=[]).outcomes
    assert wanted.keys() == {case.id for case in cases}
    assert set(wanted.values()) - {"pass", "skipped"} == failures

    # In JavaScript an exception is a refusal, so there is no panic to replay.
    for language in EXAMPLES.keys() - {"node" if loader is panicking else None}:
        folder = replaying(language, tmp_path_factory.getbasetemp() / f"{language}-{reach}", reach)
        # A case that is listed as a crash would not be run.
        (folder / "known-failures.txt").write_text("" if loader is panicking else Path("known").read_text())
        status, outcomes = native(language, folder, REPLIES=str(Path("by-path.json").resolve()))
        assert (language, outcomes, status != 0) == (language, wanted, loader is panicking)


@pytest.mark.parametrize("language", EXAMPLES)
def test_an_example_passes_as_it_is_and_fails_on_any_surprise(native, tmp_path, language):
    assert main(["export", str(tmp_path / "export"), "--profile=core"]) == 0
    folder = copy_of(language, tmp_path / language)
    status, outcomes = native(language, folder)
    assert (status, outcomes["core/column"], outcomes["core/dtype-bfloat16"]) == (0, "pass", "refused")
    listed = (folder / "known-failures.txt").read_text()
    for changed in (listed + "core/column wrong\n", listed.replace("core/dtype-bfloat16", "#")):
        (folder / "known-failures.txt").write_text(changed)
        assert native(language, folder, PTFORMAT_CORPUS=str(tmp_path / "export")) == (
            101 if language == "rust" else 1,
            outcomes,
        )


def test_the_go_adapter_gets_a_score(run):
    subprocess.run(["go", "build", "-o", Path("adapter").resolve(), "."], cwd=PROJECT / "examples/go", check=True)
    ran = run("--impl=cmd:./adapter")
    assert (ran.status, ran.score["total"]["passed"]) == (0, 4)
