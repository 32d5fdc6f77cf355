"""The corpus's files, and what the reference and torch make of them, for the tests of the containers' chapters."""

import io
import pickle
import pickletools
import struct
import tarfile
import zipfile
from functools import cache

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus


def case(identifier):
    return frozen_corpus().case(identifier)


@cache
def content(identifier):
    return case(identifier).path.read_bytes()


def outcome(data):
    """The value's canonical form, or the rule that the reference refuses it under."""
    try:
        return ptformat.canonical(ptformat.load(data))
    except ptformat.FormatError as error:
        return error.rule


def is_refused(data):
    return isinstance(outcome(data), str)


def torch_did(identifier):
    return case(identifier).data["torch"]["outcomes"]


def release_of(identifier):
    """As in `1.6`."""
    return case(identifier).data["provenance"]["writer"].split()[1].rpartition(".")[0]


def replaced(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def records(identifier):
    with zipfile.ZipFile(io.BytesIO(content(identifier))) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(members, folder="model/"):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(folder + name, data)
    return file.getvalue()


def tar_members(identifier):
    with tarfile.open(fileobj=io.BytesIO(content(identifier))) as archive:
        return {info.name: archive.extractfile(info).read() for info in archive}


def tarred(members):
    """From pairs of a name and its bytes."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def pickle_end(data, at):
    file = io.BytesIO(data)
    file.seek(at)
    return max(position for _, _, position in pickletools.genops(file)) + 1


def assert_grammar_is_exact(grammar, rule, items, optional=(), **fields):
    """It takes the items of a real file, and neither the file with one of them twice nor without one that it needs."""
    assert grammar.matches(rule, items, **fields)
    for at, item in enumerate(items):
        assert grammar.matches(rule, items[:at] + items[at + 1 :], **fields) == (item in optional), item
        assert not grammar.matches(rule, items[: at + 1] + items[at:], **fields), item


def item(name):
    """A terminal for a grammar that runs on a list of names."""
    return lambda items, state: (
        [(state._replace(at=state.at + 1), None)] if items[state.at : state.at + 1] == [name] else []
    )


def number(form):
    """A terminal for a grammar that runs on bytes."""

    def terminal(data, state):
        end = state.at + struct.calcsize(form)
        return [(state._replace(at=end), *struct.unpack_from(form, data, state.at))] if end <= len(data) else []

    return terminal


class _Unpickler(pickle.Unpickler):
    """Python's own, with a class that does nothing in place of each global."""

    def find_class(self, module, name):
        nothing = {"__init__": lambda *_: None, "__setstate__": lambda *_: None}
        return type(name, (dict,), nothing)

    def persistent_load(self, identifier):
        self.ids.append(identifier)
        return self.find_class("", "Persistent")


def unpickled(data, at=0):
    """The value of the pickle at `at`, its persistent ids, and where it ends."""
    end = pickle_end(data, at)
    unpickler = _Unpickler(io.BytesIO(data[at:end]))
    unpickler.ids = []
    return unpickler.load(), unpickler.ids, end
