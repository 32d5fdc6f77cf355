"""What a release fixed for good: `python -m recipes.lock release`, and `... withdraw REASON ID...`.

corpus/locks/N.json has the cases and the rule ids that corpus N added. It is written once, and never edited.
"""

import argparse
import hashlib
import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ptformat_conformance.generator import scale
from ptformat_conformance.model.corpus import Case, Corpus, Json, cases_folder, read_json
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json

FORMAT = 1

Content = bytes | dict[str, bytes]
"""A file, or the files of a folder by name."""


class Locked(Exception):
    """The change would break what was released."""


class Lock:
    def __init__(self, root: Path) -> None:
        """`root` is the folder of the cases."""
        self.root, self.folder = root, root.with_name("locks")
        releases = [read_json(path) for path in sorted(self.folder.glob("*.json"))]
        self.version: int = max((release["corpus"] for release in releases), default=0)
        self.rules = {rule for release in releases for rule in release["rules"]}
        self.cases: dict[str, str] = {case: seal for release in releases for case, seal in release["cases"].items()}
        self.since: dict[str, int] = {case: release["corpus"] for release in releases for case in release["cases"]}

    def breaches(self) -> Iterator[str]:
        corpus = self._corpus()
        for identifier, released in self.cases.items():
            if identifier in corpus.ids and (now := _seal_of(corpus.case(identifier))) != released:
                yield f"{identifier} was released as '{released}', and is now '{now}'"
            elif identifier not in corpus.ids and not corpus.withdrawn.get(identifier):
                yield f"{identifier} was released, and is gone: put it back, or withdraw it with a reason"
        for case in corpus.cases():
            if case.id in corpus.withdrawn:
                yield f"{case.id} was withdrawn, so its id cannot be used again"
            if case.data["since"] != (since := self.since.get(case.id, self.version + 1)):
                yield f"{case.id} says that it is in the corpus since {case.data['since']}, not {since}"
        if corpus.version <= self.version and not set(corpus.ids) <= self.cases.keys():
            yield f"corpus {self.version} is released, so new cases need the version {self.version + 1}"
        if corpus.version not in (self.version, self.version + 1):
            yield f"the last release is corpus {self.version}, so the version cannot be {corpus.version}"
        for rule in sorted(self.rules - corpus.rules.keys()):
            yield f"the rule {rule} was released, and is gone"

    def open_next_version(self, withdrawn: dict[str, str] | None = None) -> None:
        index = read_json(self.root / "corpus.json")
        index |= {"version": self.version + 1, "withdrawn": index["withdrawn"] | (withdrawn or {})}
        write_atomically(self.root / "corpus.json", readable_json(index) + "\n")

    def withdraw(self, identifiers: Sequence[str], reason: str) -> None:
        corpus = Corpus(self.root)
        if not reason.strip():
            raise Locked("a withdrawal needs a reason")
        for identifier in identifiers:
            if identifier not in self.cases or identifier not in corpus.ids:
                raise Locked(f"{identifier} is no released, frozen case; a newer one only has to leave its recipe")
        for case in corpus.cases():
            if case.data.get("twin") in identifiers and case.id not in identifiers:
                raise Locked(f"{case.data['twin']} is the twin of {case.id}: withdraw both, or give that another twin")
        self.open_next_version(dict.fromkeys(identifiers, reason.strip()))
        for identifier in dict.fromkeys(identifiers):
            remove(corpus.case(identifier).path)
            remove(self.root / f"{identifier}.json")

    def release(self) -> Path:
        corpus = self._corpus()
        if corpus.version == self.version:
            raise Locked(f"corpus {corpus.version} is released already")
        if breach := next(self.breaches(), None):
            raise Locked(breach)
        added = {
            "format": FORMAT,
            "corpus": corpus.version,
            "rules": sorted(corpus.rules.keys() - self.rules),
            "cases": {case: _seal_of(corpus.case(case)) for case in corpus.ids if case not in self.cases},
        }
        path = self.folder / f"{corpus.version}.json"
        write_atomically(path, json.dumps(added, indent=0) + "\n")
        return path

    def _corpus(self) -> Corpus:
        return scale.extended(Corpus(self.root))


def seal(case: Json, content: Content | None) -> str:
    """The profile, the verdict and a hash of the input: its bytes, its names, and the part that is asked for."""
    files = content if isinstance(content, dict) else {} if content is None else {"": content}
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    digest = hashlib.sha256(json.dumps([case["input"], hashes], sort_keys=True).encode()).hexdigest()
    return f"{case['profile']} {case['verdict']} {digest}"


def _seal_of(case: Case) -> str:
    """The bytes of a case that is made for each run are not kept, and so not sealed."""
    return seal(case.data, None if isinstance(case, scale.MadeCase) else content_at(case.path))


def content_at(path: Path) -> Content | None:
    if path.is_dir():
        return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}
    return path.read_bytes() if path.exists() else None


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recipes.lock")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("release", help="lock the cases and rules of the current version")
    withdraw = commands.add_parser("withdraw", help="take released cases out for good")
    withdraw.add_argument("reason", metavar="REASON")
    withdraw.add_argument("identifiers", metavar="ID", nargs="+")
    options, lock = parser.parse_args(), Lock(cases_folder())
    try:
        if options.command == "release":
            print(f"wrote {lock.release()}")
        else:
            lock.withdraw(options.identifiers, options.reason)
            print(f"withdrew {', '.join(options.identifiers)}. Next, edit the recipe and run `make corpus`")
    except Locked as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
