"""What a file is when it is no PyTorch file, and what befell one that is damaged: causes, and what to do."""

import re
from typing import Any

from ptformat.containers.bare_pickle import BarePickle
from ptformat.containers.compression import METHODS
from ptformat.errors import FormatError, refuse
from ptformat.files.misplaced_zips import misplaced_zip
from ptformat.pickle.calls import Persistent, Reconstructors, no_persistent_ids
from ptformat.spans import Span

AGAIN = "download or copy it again"
OTHER_FILES = {
    rb"\Z": f"the file is empty: {AGAIN}",
    rb"\0{64}": f"the file begins with nothing but zeros, as an unfinished download does: {AGAIN}",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the file it stands for: run `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)": (
        "this is an HTML or XML page, probably a server's error or login page: download the file from its direct link"
    ),
    rb"(?s)...[\0-\7]\0\0\0\0\{\s*[\"}]": "this is a safetensors file, whatever its name: read it with safetensors",
    rb"GGUF": "this is a GGUF file, whatever its name: read it with llama.cpp or the gguf package",
    rb"lmgg|fmgg|tjgg": "this is a GGML file, whatever its name: read it with the program that it was made for",
    rb"\x08[\1-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": "this is an ONNX model, whatever its name: read it with onnx",
    rb"\x89HDF\r?\n": "this is an HDF5 file, whatever its name: read it with h5py or Keras",
    rb"\x93NUMPY": "this is a NumPy .npy file, whatever its name: read it with numpy.load",
    rb"[\3\4]\0\0\0\x01\0\0\0|[34]\r?\n1\r?\n": (
        "this is a file of Lua's Torch7, which is another format than PyTorch's: read it with the torchfile package"
    ),
    rb"(?s)....(ET[0-9]{2}|FT01)": "this is an ExecuTorch program or its data: read it with the executorch package",
    rb"(RD[ABX][23]\n)?(X\n\0\0\0[\2\3]\0[\2-\7]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n[0-9]{6})": (
        "this is R's RDS or RData: read it in R, with readRDS, load, or torch::torch_load if R's torch wrote it"
    ),
    rb"\x78[\x01\x5e\x9c\xda]|\x04\x22\x4d\x18|ZF0x": (
        "this is a zlib or LZ4 stream, probably from joblib.dump: if you trust it, read it with joblib.load"
    ),
    rb"|".join(method.magic for method in METHODS.values()): "this part is compressed by itself: unpack it",
    rb"7z\xbc\xaf|Rar!": "this is a 7z or RAR archive: unpack it",
    rb"\xef\xbf\xbd": f"the file was decoded as text and saved again, which destroyed it: {AGAIN}, as binary",
}
JOBLIB = "this is a file of joblib.dump, with arrays outside its pickle: if you trust it, read it with joblib.load"
JOBLIB_ARRAYS = [
    f"{package}.numpy_pickle.{name}"
    for package in ("joblib", "sklearn.externals.joblib")
    for name in ("NumpyArrayWrapper", "NDArrayWrapper", "ZNDArrayWrapper")
]
CUT_SHORT = (
    *("zip.end-record", "legacy.data", "pickle.truncated", "pickle.frame", "tar.archive"),
    "container.compressed",
)
# The faults that a piece cut from a sound file can have.
OF_A_PIECE = (*CUT_SHORT, "pickle.", "container.unknown", "checkpoint.pickle", "zip.directory", "tar.members")
SAMPLE_BYTES = 1 << 22


def refuse_other_files(span: Span) -> None:
    for pattern, message in OTHER_FILES.items():
        span.require(not re.match(pattern, span.head(256)), "container.unknown", message)


class JoblibArray:
    def __init__(self, *args: object) -> None:
        refuse("container.unknown", JOBLIB)


class PickleButNotJoblib(BarePickle):
    """joblib puts an array's bytes between two opcodes, where they could even end the pickle early."""

    def unpickle(
        self,
        part: str,
        span: Span,
        persistent: Persistent = no_persistent_ids,
        own: Reconstructors | None = None,
        binary_text: bool = False,
    ) -> tuple[Any, Span]:
        refusals: Reconstructors = dict.fromkeys(JOBLIB_ARRAYS, JoblibArray)
        return super().unpickle(part, span, persistent, refusals | (own or {}), binary_text)


def with_likely_cause(error: FormatError, span: Span) -> FormatError:
    """An error says what is wrong in the bytes. Add how they came to be so, where the file shows it."""
    misplaced = misplaced_zip(span, error)
    if error.rule.startswith(("limits.", "bundle.", "shards.", "container.resource")) and not misplaced:
        return error
    sample = span.head(SAMPLE_BYTES)
    line_feeds, pairs = sample.count(b"\n"), sample.count(b"\r\n")
    if line_feeds == pairs > 2 and not sample.startswith((b"<", b"{", b"version")):
        cause = f"Every LF in the file follows a CR, so line-end conversion has mangled it: {AGAIN}, as binary"
    elif error.rule in ("zip.directory", "zip.zip64") and pairs == 0 and line_feeds > 500:
        cause = f"The file has no CR LF, so line-end conversion has probably mangled it: {AGAIN}, as binary"
    elif misplaced and error.rule.startswith("zip."):
        cause = misplaced[0].upper() + misplaced[1:]
    elif misplaced:  # What its first bytes mean as opcodes is of no interest.
        return FormatError("container.unknown", misplaced, None, 0)
    elif error.rule.startswith("pickle.") and (error.record, error.offset) == (None, 0):
        cause = f"It fails at its first byte, so it is probably no PyTorch file at all: it begins {sample[:16]!r}"
    elif error.rule in CUT_SHORT and error.record is None:
        lost_returns = pairs == 0 and line_feeds > 2000
        cause = f"It was truncated{', or mangled by line-end conversion' * lost_returns}: {AGAIN}"
    else:
        return error
    return FormatError(error.code, f"{error.message}. {cause}", error.record, error.offset)
