"""Mapping a file, and replacing one that is mapped. Each is one call, except on Windows."""

import errno
import mmap
import os
import sys
from contextlib import suppress

IN_USE = "the file is open, here or in another program, and Windows does not replace an open file"


def mapping_of(descriptor: int) -> mmap.mmap:
    """It keeps the old bytes when the file is replaced."""
    if sys.platform == "win32":
        with suppress(OSError), open(_reopened_to_share(descriptor), "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)


def replace(new: str, path: str) -> None:
    try:
        os.replace(new, path)
    except PermissionError:
        if sys.platform != "win32" or not os.access(path, os.W_OK):
            raise
        _replace_in_two_steps(new, path)


def _replace_in_two_steps(new: str, path: str) -> None:
    """Windows replaces no mapped file, but lets it be renamed."""
    aside = f"{new}.old"
    try:
        os.rename(path, aside)
        os.rename(new, path)
    except PermissionError:
        raise PermissionError(errno.EACCES, IN_USE, path) from None
    finally:
        if os.path.exists(aside) and not os.path.exists(path):
            os.rename(aside, path)
    if sys.platform == "win32":
        with suppress(OSError):  # It goes when its last mapping does.
            os.close(os.open(aside, os.O_RDONLY | os.O_TEMPORARY))


if sys.platform == "win32":

    def _reopened_to_share(descriptor: int) -> int:
        """A mapping keeps its file open, and Python opens a file so that nobody may rename it."""
        import ctypes
        import msvcrt
        from ctypes.wintypes import DWORD, HANDLE

        generic_read, share_read_write_delete = 0x80000000, 7
        reopen = ctypes.WinDLL("kernel32").ReOpenFile
        reopen.argtypes, reopen.restype = (HANDLE, DWORD, DWORD, DWORD), ctypes.c_ssize_t
        handle = reopen(msvcrt.get_osfhandle(descriptor), generic_read, share_read_write_delete, 0)
        if handle == -1:
            raise OSError
        return msvcrt.open_osfhandle(handle, os.O_RDONLY)
