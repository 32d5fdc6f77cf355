"""What `early-tensors.md` says beside its generated tables."""

import re
from ast import literal_eval
from dataclasses import replace

from ptformat_conformance.generator.model import Storage, tensor
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.generator.tables.arguments import call_of
from tests.spec.chapter import codes
from tests.spec.tensor_files import call, elements, read, refusal

OTHER = tensor((4,))
ITEMS = {"storage of its dtype": OTHER.storage, "offset": 1, "size": (2,), "stride": (1,), "requires_grad": True}
ITEMS |= {"dense tensor that is not quantized": OTHER, "volatile": False, "hooks": None, "gradient": None}


def test_calls_of_classes(chapter):
    classes = {"An early tensor class": "torch.IntTensor", "An early storage class": "torch.IntStorage"}
    arguments = {"none": [], "Nested lists": [[[1, 2, 3], [4, 5, 6]]], "A list": [[1, 2]]}
    results = {
        "An empty vector": lambda made: made.shape == (0,),
        "A row-major tensor of that shape": lambda made: (made.shape, made.strides) == ((2, 3), (3, 1)),
        "A storage of them": lambda made: made.nbytes == 8,
    }
    for cls, argument, result in chapter.table("Class", "Argument", "Result"):
        assert results[result](read(call(classes[cls], *arguments[argument.partition(" of ")[0]])))


def test_states(chapter):
    rows = chapter.table("State", "Effect")
    states = [tuple(ITEMS[item] for item in re.match(r"\((.*)\)", state)[1].split(", ")) for state, _ in rows]
    flags = codes(rows[0][1])
    first = call_of(tensor(dtype="float32", conj=True, neg=True))
    viewing, flagged, become = (read(replace(first, state=state)) for state in states)
    assert elements(viewing) == [-2, -3]
    assert flags == [flag for flag in ("conj", "neg") if getattr(viewing, flag)]
    assert (flagged.shape, getattr(flagged, rows[1][1].split("*")[1])) == ((2, 3), True)
    assert (elements(become), become.requires_grad) == ([1, 2, 3, 4], True)
    place = chapter.says("where the {} is a bool")
    assert refusal(replace(first, state=tuple(1 if at == place else True for at in (1, 2, 3))))


def test_the_empty_vector(chapter):
    rank = chapter.says("no tensors of rank {}.")
    size, length = chapter.says("the size `<>` on a storage of no elements is an empty vector, of shape ({}),")
    assert len(literal_eval(size)) == rank
    assert read(rebuild("tensor", Storage("float32", b""), 0, literal_eval(size), (7,))).shape == (length,)


def test_other_classes(chapter):
    modules, parts, ends, examples, most = chapter.says(
        "Its module is <>, perhaps followed by <>. Its name is <>, "
        "perhaps behind a word that begins with a capital: <>. "
        "Its full name has at most {} characters."
    )

    def is_refused(name):
        return refusal(call(name)) == "early.other-classes"

    assert all(map(is_refused, codes(examples)))
    for module in {*codes(modules), "torch", "torch.cuda", "torch.xpu"}:
        assert is_refused(f"{module}.Tensor") == (module in codes(modules))
    for part in {*codes(parts), ".sparse", ".storage", "._tensor", ".tensor"}:
        assert is_refused(f"torch{part}.Tensor") == (part in codes(parts))
    for end in {*codes(ends), "Tensor", "Storage", "Variable"}:
        assert is_refused(f"torch.Bool{end}") == (end in codes(ends))
    longest = "torch." + "Tensor".rjust(most - len("torch."), "A")
    assert [is_refused(longest), is_refused(longest.replace("A", "AA", 1))] == [True, False]
