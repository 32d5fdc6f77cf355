"""The closed list of ways in which a loader may say that its answers differ from the file."""

CONVERSIONS = {
    "exact-widening": "A tensor may come in a dtype that holds every value of its own.",
    "exact-narrowing": "A tensor may come in a dtype of its kind that is no wider, if each of its values survives.",
    "raw-bits": "float16, bfloat16 and rarer floats may come as integers of the same width that hold their bits.",
    "dequantized": "A quantized tensor may come as its real values, in float32 or float64.",
    "on-cpu": "Every storage is loaded to the CPU, whatever its location.",
    "tuples-as-lists": "Tuples and torch.Size come as lists.",
    "sets-as-lists": "Sets and frozensets come as lists, in any order.",
    "frozensets-as-sets": "Frozensets come as sets.",
    "bytearrays-as-bytes": "Bytearrays come as bytes.",
    "plain-dicts": "An OrderedDict comes as a dict, without its attributes.",
    "unordered-dicts": "A dict's entries may come in any order.",
    "copies": "What the file shares may come as copies.",
    "one-number-type": "An integer may come as a float, and a float as an integer, if the value is exactly the same.",
    "unevaluated-calls": "A call that spells bytes, a set or the like is an inert object, named as in the file.",
    "entries-as-attributes": "An instance of a subclass of dict has its entries among its attributes.",
    "native-objects": "A class or an instance may come as some other type. Such a case is skipped, and never passes.",
    "latin1-strings": "A Python 2 string may come decoded as Latin-1. Such a case is skipped, and never passes.",
}
