"""`bundled:NAME`: the adapters that ship with the suite, each built in an environment of its own.

An adapter is a folder with a `loader.toml` or a `writer.toml`, whose `toolchain` is a key of TOOLCHAINS. A toolchain
builds from a copy of that folder, so that nothing is written beside the source, and returns the adapter's command.
A converter's file also has `convert`, the arguments of that command, and a `declaration`, since it answers no `hello`.
`NAME@RELEASE` is an adapter of torch, on that release.
"""

import hashlib
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ptformat_conformance.drivers import environments
from ptformat_conformance.drivers.environments import program, run
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.package_data import shipped_folder
from ptformat_conformance.model.protocol import AdapterError
from ptformat_inspector import spec_data

COMMON = "common"
"""Source that several adapters share. It lies beside each of them, in the copy too."""
PACKAGE_LISTS = "*.txt"
"""All that a Python adapter's build reads. Its code runs where it lies."""
EXECUTABLE = "adapter.exe" if os.name == "nt" else "adapter"

Command = list[str | Path]


def adapters_folder() -> Path:
    return shipped_folder("conformance/adapters")


def names(subject: str = "loader") -> list[str]:
    return sorted(path.parent.name for path in adapters_folder().glob(f"*/{subject}.toml"))


def description(name: str, subject: str = "loader") -> Json:
    """The adapter's `loader.toml` or `writer.toml`."""
    name, at, release = name.partition("@")
    if name not in names(subject):
        raise AdapterError(f"no adapter is bundled as {name!r}; there are: {', '.join(names(subject))}")
    try:
        described = tomllib.loads((adapters_folder() / name / f"{subject}.toml").read_text("utf-8"))
    except ValueError as error:
        raise AdapterError(f"{name}/{subject}.toml is not TOML: {error}") from None
    if described.get("toolchain") not in list(TOOLCHAINS):
        raise AdapterError(f"the toolchain in {name}/{subject}.toml has to be one of: {', '.join(TOOLCHAINS)}")
    if at and not (described["toolchain"] == "torch" and re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", release)):
        raise AdapterError(f"only torch's adapters take a release, as in torch@{environments.TORCH_RELEASE}")
    return described


def command(name: str, subject: str = "loader") -> list[str]:
    """How to start a bundled adapter. The first call builds it, as does the first after its source has changed."""
    toolchain = TOOLCHAINS[description(name, subject)["toolchain"]]
    name, _, release = name.partition("@")
    build = Build(adapters_folder() / name, environments.cache() / "adapters" / name)
    return [str(word) for word in (_torch(build, release) if release else toolchain(build))]


@dataclass(frozen=True)
class Build:
    source: Path
    output: Path

    @property
    def copy(self) -> Path:
        return self.output / "source" / self.source.name

    def once(self, steps: Callable[[], list[Command]], inputs: str = "*") -> None:
        """Build, unless the files that match `inputs` are unchanged. Only then is `steps` called."""
        files = {
            path.relative_to(self.source.parent): path.read_bytes()
            for folder in (self.source, self.source.with_name(COMMON))
            for path in sorted(folder.rglob(inputs))
            if path.is_file() and "__pycache__" not in path.parts
        }

        def build() -> None:
            shutil.rmtree(self.copy.parent, ignore_errors=True)
            for name, content in files.items():
                (self.copy.parent / name).parent.mkdir(parents=True, exist_ok=True)
                (self.copy.parent / name).write_bytes(content)
            for step in steps():
                run(*step, folder=self.copy)

        environments.prepare(self.output, build, hashlib.sha256(repr(files).encode()).hexdigest())


def python_worker(python: Path, source: Path) -> Command:
    script = Path(__file__).with_name("foreign_python.py")
    return [python, "-s", "-B", script, f"--lend={spec_data.PACKAGE}", source / "adapter.py"]


def _torch(build: Build, release: str = environments.TORCH_RELEASE) -> Command:
    return python_worker(environments.torch_python(release), build.source)


def _pip_install(python: str | Path, *options: str | Path) -> Command:
    # -I: with the caller's PYTHONPATH, pip would take a package that it sees there for installed.
    return [python, "-I", "-m", "pip", "install", "--disable-pip-version-check", "-r", "requirements.txt", *options]


def _pip(build: Build) -> Command:
    venv = build.output / "venv"
    python = venv / "Scripts" / "python.exe" if os.name == "nt" else venv / "bin" / "python"
    build.once(lambda: [[sys.executable, "-I", "-m", "venv", "--clear", venv], _pip_install(python)], PACKAGE_LISTS)
    return python_worker(python, build.source)


def _conda(build: Build) -> Command:
    """For a Python loader that needs a program too. conda.txt lists packages from conda-forge, Python among them."""
    prefix, packages = build.output / "conda", (build.source / "conda.txt").read_text().split()
    python = environments.conda_python(prefix)

    def steps() -> list[Command]:
        environments.conda_create(prefix, packages)
        return [_pip_install(python)]

    build.once(steps, PACKAGE_LISTS)
    return python_worker(python, build.source)


def libtorch_build(source: Path, executable: Path) -> Command:
    """The command that compiles one C++ file against conda-forge's libtorch, which is installed first if need be."""
    if sys.platform != "linux":
        raise environments.MissingToolchain("it is built against libtorch only on Linux")
    prefix = environments.cache() / "torch" / f"{environments.TORCH_RELEASE}-c++"
    packages = [f"libtorch={environments.TORCH_RELEASE}=cpu*", "cxx-compiler", "nlohmann_json=3.12.0"]
    environments.prepare(prefix, lambda: environments.conda_create(prefix, packages), " ".join(packages))
    headers = [f"-I{prefix / 'include' / folder}" for folder in (".", "torch/csrc/api/include")]
    libraries = [f"-L{prefix / 'lib'}", f"-Wl,-rpath,{prefix / 'lib'}", "-ltorch_cpu", "-lc10"]
    return [prefix / "bin" / "c++", "-std=c++20", *headers, source, "-o", executable, *libraries]


def _libtorch(build: Build) -> Command:
    build.once(lambda: [libtorch_build(Path("main.cpp"), build.output / EXECUTABLE)])
    return [build.output / EXECUTABLE]


def _cargo(build: Build) -> Command:
    target = build.output / "target"
    build.once(lambda: [[program("cargo"), "build", "--quiet", "--release", "--target-dir", target]])
    return [target / "release" / EXECUTABLE]


def _go(build: Build) -> Command:
    build.once(lambda: [[program("go"), "build", "-buildvcs=false", "-o", build.output / EXECUTABLE, "."]])
    return [build.output / EXECUTABLE]


def _npm(build: Build) -> Command:
    node = program("node")
    build.once(lambda: [[program("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]])
    return [node, build.copy / "adapter.mjs"]


def _pip_for_node(build: Build) -> Command:
    """For JavaScript that is published on PyPI only."""
    node = program("node")
    build.once(lambda: [_pip_install(sys.executable, "--no-deps", "--target", "packages")])
    return [node, build.copy / "adapter.mjs"]


def _maven(build: Build) -> Command:
    java, classes = program("java"), os.pathsep.join(str(build.copy / part) for part in ("classes", "jars/*"))
    fetch = ["--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
    build.once(lambda: [[program("mvn"), *fetch], [program("javac"), "-cp", classes, "-d", "classes", "Adapter.java"]])
    return [java, "-Xss256m", "-XX:+UseSerialGC", "-cp", classes, "Adapter"]


TOOLCHAINS: dict[str, Callable[[Build], Command]] = {
    "torch": _torch,
    "pip": _pip,
    "conda": _conda,
    "libtorch": _libtorch,
    "cargo": _cargo,
    "go": _go,
    "npm": _npm,
    "pip-for-node": _pip_for_node,
    "maven": _maven,
}
