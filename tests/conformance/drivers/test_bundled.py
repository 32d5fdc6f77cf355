"""Building bundled adapters, with no toolchain but Python."""

import os
import re
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from ptformat_conformance.drivers import bundled, environments, implementations
from ptformat_conformance.drivers.environments import MissingToolchain
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.judge.outcomes import requests
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import AdapterError, Declaration

PINS = {
    "requirements.txt": (r"^.+$", r"[\w-]+==[\d.]+"),
    "Cargo.toml": (r"(?s)(?<=\[dependencies\]\n).*?\n(?=\n)", r'([\w-]+ = (\{ version = )?"=[\w.-]+".*\n)+'),
    "package.json": (r'(?<=^    )".*$', r'"[\w-]+": "[\d.]+",?'),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PTFORMAT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "adapters" / "toy"
    folder.mkdir(parents=True)
    (folder / "main.txt").write_text("one")
    return folder


def test_every_dependency_has_an_exact_version():
    checked = 0
    for manifest, (dependencies, exact) in PINS.items():
        for path in bundled.adapters_folder().glob(f"*/{manifest}"):
            for pin in re.findall(dependencies, path.read_text(), re.MULTILINE):
                assert re.fullmatch(exact, pin), path
                checked += 1
    assert checked >= 10


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(AdapterError, match=r"no adapter is bundled as '\.\./x'; there are: .*candle"):
        bundled.command("../x")


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("candle", "cargo"),
        ("gopickle", "go"),
        ("netron", "node"),
        ("razorvine-pickle", "java"),
        ("torch", "micromamba"),
    ],
)
def test_a_missing_toolchain_is_named(name, needs, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingToolchain, match=f"needs {needs}"):
        bundled.command(name)


def test_a_build_runs_in_a_copy_and_again_only_after_a_change(source, cache):
    build = bundled.Build(source, cache / "toy")
    step = [sys.executable, "-c", "open('../../log', 'a').write(open('main.txt').read()); open('output', 'w')"]
    build.once(lambda: [step])
    build.once(lambda: [step])
    (source / "main.txt").write_text(" two")
    build.once(lambda: [step])
    assert (cache / "toy" / "log").read_text() == "one two"
    assert [path.name for path in source.iterdir()] == ["main.txt"]


def test_a_failed_build_shows_its_output_and_is_tried_again(source, cache):
    for _ in range(2):
        with pytest.raises(AdapterError, match=r"(?s)status 1.*no such crate"):
            bundled.Build(source, cache / "toy").once(lambda: [[sys.executable, "-c", "exit('no such' + ' crate')"]])


def test_parallel_runs_build_once(cache):
    builds = []

    def build():
        builds.append(1)
        environments.run(sys.executable, "-c", "")
        (cache / "toy").mkdir()

    threads = [threading.Thread(target=environments.prepare, args=(cache / "toy", build)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert builds == [1]


def test_a_cache_that_cannot_be_written_is_explained(cache):
    cache.write_text("a file")
    with pytest.raises(AdapterError, match="PTFORMAT_CACHE"):
        bundled.command("gopickle")


def test_a_python_adapter_sees_none_of_the_runners_packages(source, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (tmp_path / "leaked.py").touch()
    (source / "adapter.py").write_text(
        "from importlib.util import find_spec\n"
        "wanted = ('numpy', 'pytest', 'leaked', 'ptformat_conformance.fixtures')\n"
        "PTFORMAT_DECLARATION = {'name': ' '.join(filter(find_spec, wanted))}\n"
        "load = print\n"
    )
    python = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(bundled, "command", lambda *_: list(map(str, bundled.python_worker(python, source))))
    with closing(implementations.start("bundled:ztensor", frozen_corpus(), Caps(), {})) as loader:
        assert loader.declaration.name == "ptformat_conformance.fixtures"


def test_a_converter_gets_its_arguments_and_its_declaration_from_its_description(monkeypatch):
    monkeypatch.setattr(bundled, "command", lambda *_: ["amn"])
    with closing(implementations.start("bundled:anamnesis", frozen_corpus(), Caps(), {"reach": "dicts"})) as loader:
        assert loader.command == ["amn", "remember", "{input}", "-o", "{output}"]
        assert (loader.declaration.name, loader.declaration.reach) == ("anamnesis", "dicts")
        assert f'"={loader.declaration.version}"' in (bundled.adapters_folder() / "anamnesis/Cargo.toml").read_text()


def test_a_change_to_python_code_installs_nothing_again(source, cache):
    builds = []
    for code in ("one", "two"):
        (source / "adapter.py").write_text(code)
        bundled.Build(source, cache / "toy").once(lambda: builds.append(1) or [], bundled.PACKAGE_LISTS)
    assert builds == [1]


def test_a_loader_is_asked_only_for_the_containers_that_it_claims():
    corpus = frozen_corpus()
    declaration = Declaration.parse({"profiles": ["bundles", "torchscript"], "containers": ["export"]}, corpus)
    asked = [case for case in corpus.cases() if not isinstance(requests(case, declaration, corpus.case), str)]
    assert {(case.data["container"], case.verdict) for case in asked} >= {("export", "load"), ("export", "reject")}
    assert {case.data["container"] for case in asked} == {"export"}
    # A file that is too damaged to be any container goes with its twin.
    cut, script = corpus.case("torchscript/flatbuffer-cut"), replace(declaration, containers=("torchscript",))
    assert requests(cut, script, corpus.case)[0].case is cut
    assert declaration.as_json()["containers"] == ("export",)
    assert "containers" not in Declaration.parse({}, corpus).as_json()
    with pytest.raises(AdapterError, match="'pt2' is not among the containers"):
        Declaration.parse({"containers": ["pt2"]}, corpus)
