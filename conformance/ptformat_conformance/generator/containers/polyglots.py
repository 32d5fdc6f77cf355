"""Files that are valid in two containers at once."""

import tarfile
from dataclasses import replace

from ptformat_conformance.generator.containers.legacy import Legacy
from ptformat_conformance.generator.containers.tar import Tar
from ptformat_inspector.encoders.assembler import assemble

CHECKSUM = slice(148, 156)


def behind_tar_header(start: bytes, tar: Tar, right_checksum: bool = True) -> bytes:
    """`tar`, with one more member in front, whose name is `start`."""
    header = bytearray(tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT))
    header[: len(start)], header[CHECKSUM] = start, b" " * 8
    header[CHECKSUM] = b"%06o\0 " % (sum(header) + (not right_checksum))
    return bytes(header) + tar.tobytes()


def legacy_and_tar(legacy: Legacy, tar: Tar, right_checksum: bool = True) -> bytes:
    """The tar archive lies in a bytes value, which is the legacy file's third pickle."""
    blank = behind_tar_header(b"", tar)
    first_two = legacy.magic + legacy.version
    start = first_two + assemble(("BINBYTES", blank[len(first_two) + 5 :]))[:5]
    both = behind_tar_header(start, tar, right_checksum)
    return both + replace(legacy, magic=b"", version=b"", system_info=assemble("STOP")).tobytes()
