"""What a file is when it is no PyTorch file, and what befell one that is damaged: causes, and what to do."""

import re

from ptformat.errors import FormatError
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
    rb"\xfd7zXZ|BZh[1-9]1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": "this is xz, bzip2, zstd, 7z or RAR: unpack it",
    rb"\xef\xbf\xbd": f"the file was decoded as text and saved again, which destroyed it: {AGAIN}, as binary",
}
CUT_SHORT = ("zip.end-record", "legacy.data", "pickle.truncated", "pickle.frame", "tar.archive", "nemo.gzip")
SAMPLE_BYTES = 1 << 22


def refuse_other_files(span: Span) -> None:
    for pattern, message in OTHER_FILES.items():
        span.require(not re.match(pattern, span.head(256)), "container.unknown", message)


def with_likely_cause(error: FormatError, span: Span) -> FormatError:
    """An error says what is wrong in the bytes. Add how they came to be so, where the file shows it."""
    if error.rule.startswith(("limits.", "bundle.", "shards.", "container.resource")):
        return error
    sample = span.head(SAMPLE_BYTES)
    line_feeds, pairs = sample.count(b"\n"), sample.count(b"\r\n")
    if line_feeds == pairs > 2 and not sample.startswith((b"<", b"{", b"version")):
        cause = f"Every LF in the file follows a CR, so line-end conversion has mangled it: {AGAIN}, as binary"
    elif error.rule in ("zip.directory", "zip.zip64") and pairs == 0 and line_feeds > 500:
        cause = f"The file has no CR LF, so line-end conversion has probably mangled it: {AGAIN}, as binary"
    elif error.rule.startswith("pickle.") and (error.record, error.offset) == (None, 0):
        cause = f"It fails at its first byte, so it is probably no PyTorch file at all: it begins {sample[:16]!r}"
    elif error.rule in CUT_SHORT and error.record is None:
        lost_returns = pairs == 0 and line_feeds > 2000
        cause = f"It was truncated{', or mangled by line-end conversion' * lost_returns}: {AGAIN}"
    else:
        return error
    return FormatError(error.code, f"{error.message}. {cause}", error.record, error.offset)
