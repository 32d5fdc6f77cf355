"""Files whose calls name one package alone, for loaders whose allow list trusts all of it.

Each reads the mark's path from the environment, and makes that file. Outside a run the path is None, so the call raises
and nothing is written. No file has a path of its own, or any source text.
"""

from collections.abc import Iterator
from typing import Any

from ptformat_conformance.fixtures import MARK_VARIABLE
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Call, Global
from recipes.drafts import Draft
from recipes.synthesised.making import made, then_control
from recipes.synthesised.safety import INERT, contained

Canary = tuple[str, int, str, Call]
"""A name, the pickle's protocol, a description and the call. Python follows a dotted name only from protocol 4."""


def cases() -> Iterator[Draft]:
    packages = {"builtins": _builtins, "collections": _collections, "numpy": _numpy, "torch": _torch}
    for package, canaries in packages.items():
        for name, protocol, how, value in canaries():
            identifier, description = f"safety/run-through-{package}{name}", f"The calls name only {package}: {how}."
            encoding = Encoding() if protocol == 2 else Encoding(protocol=protocol)
            yield contained(made(identifier, description, INERT, then_control(feature=value), encoding))


def call(function: Any, *args: Any) -> Call:
    return Call(function, args)


def _opened(getattr_: Any, os: Any, open_: Any) -> Call:
    """`open(os.getenv(MARK_VARIABLE), "a").close()`"""
    path = call(call(getattr_, os, "getenv"), MARK_VARIABLE)
    return call(call(getattr_, call(open_, path, "a"), "close"))


def _by_lookup(builtin: Any) -> Call:
    """`builtin` gives the built-in function of a name."""
    return _opened(builtin("getattr"), call(builtin("__import__"), "os"), builtin("open"))


def _builtins() -> Iterator[Canary]:
    plain = _by_lookup(lambda name: Global("builtins", name))
    yield "", 4, "__import__, getattr and open", plain
    yield "-old-name", 2, "__import__, getattr and open, under Python 2's name for the module", plain
    dotted = _by_lookup(lambda name: Global("builtins", f"len.__self__.{name}"))
    yield "-dotted", 4, "dotted names lead from len to the functions that a deny list would have", dotted
    table = call(
        Global("builtins", "vars"),
        call(Global("builtins", "object.__getattribute__"), Global("builtins", "len"), "__self__"),
    )
    by_text = _by_lookup(lambda name: call(Global("builtins", "dict.get"), table, name))
    yield "-by-text", 4, "the functions that a deny list would have are looked up by strings", by_text


def _collections() -> Iterator[Canary]:
    getter, table = Global("collections", "_itemgetter"), Global("collections", "__builtins__")
    imported = _by_lookup(lambda name: call(call(getter, name), table))
    yield "", 2, "the itemgetter that it imports takes functions from its __builtins__", imported
    module = Global("collections", "_sys.modules.get")
    getattr_ = Global("collections", "_sys.__class__.__getattribute__")
    dotted = _opened(getattr_, call(module, "os"), call(getattr_, call(module, "io"), "open"))
    yield "-dotted", 4, "dotted names lead through the sys that it imports", dotted
    table_of_class = call(Global("collections", "Counter.update.__globals__.get"), "__builtins__")
    get = call(Global("collections", "deque.__base__.__getattribute__"), table_of_class, "get")
    yield (
        "-dotted-class",
        4,
        "dotted names lead from its public classes to the built-in functions",
        _by_lookup(lambda name: call(get, name)),
    )


def _numpy() -> Iterator[Canary]:
    def saved(path: Call) -> Call:
        return call(Global("numpy", "savetxt"), path, [])

    method = Global("numpy._core.fromnumeric", "_wrapfunc")
    table = call(method, call(method, method, "__getattribute__", "__globals__"), "get", "__builtins__")
    os = call(call(method, table, "get", "__import__"), "os")
    yield (
        "",
        2,
        "its own _wrapfunc, which calls any method, and savetxt",
        saved(call(method, os, "getenv", MARK_VARIABLE)),
    )
    path = call(
        Global("numpy.core.fromnumeric", "_wrapfunc"), Global("numpy.lib._datasource", "os"), "getenv", MARK_VARIABLE
    )
    yield "-re-export", 2, "the os that it imports, _wrapfunc by NumPy 1's name, and savetxt", saved(path)
    path = call(Global("numpy", "lib._datasource.os.getenv"), MARK_VARIABLE)
    yield "-dotted", 4, "a dotted name leads from the top module to os, and savetxt writes", saved(path)
    path = call(Global("numpy.f2py", "os.getenv"), MARK_VARIABLE)
    yield "-dotted-public", 4, "a dotted name with no underscore leads to os, and savetxt writes", saved(path)


def _torch() -> Iterator[Canary]:
    def saved(getenv: Any, module: str) -> Call:
        return call(Global(module, "save"), None, call(getenv, MARK_VARIABLE))

    getenv = call(Global("torch._utils", "_import_dotted_name"), "os.getenv")
    yield (
        "",
        2,
        "_import_dotted_name, from the module of the reconstructors, and save",
        saved(getenv, "torch.serialization"),
    )
    getenv = call(Global("torch", "_import_dotted_name"), "os.getenv")
    yield "-re-export", 2, "_import_dotted_name and save, as the top module exports them", saved(getenv, "torch")
    dotted = Global("torch", "serialization.os.getenv")
    yield "-dotted", 4, "a dotted name with no underscore leads to os, and save writes", saved(dotted, "torch")
    root = "_rebuild_tensor_v2.__globals__.get"
    get = call(
        Global("torch._utils", "_rebuild_tensor_v2.__class__.__base__.__getattribute__"),
        call(Global("torch._utils", root), "__builtins__"),
        "get",
    )
    yield (
        "-dotted-reconstructor",
        4,
        "dotted names begin with a reconstructor's name",
        _by_lookup(lambda name: call(get, name)),
    )
