"""Holding a file open to read it later, and replacing one that is held. Each is one call, except on Windows."""

import errno
import os
import sys
from contextlib import suppress

IN_USE = "the file is open, here or in another program, and Windows does not replace an open file"

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import threading
    from ctypes.wintypes import DWORD, HANDLE

    _seeking = threading.Lock()

    def hold(descriptor: int) -> int:
        """Python opens a file so that nobody may rename it."""
        generic_read, share_read_write_delete = 0x80000000, 7
        reopen = ctypes.WinDLL("kernel32").ReOpenFile
        reopen.argtypes, reopen.restype = (HANDLE, DWORD, DWORD, DWORD), ctypes.c_ssize_t
        handle = reopen(msvcrt.get_osfhandle(descriptor), generic_read, share_read_write_delete, 0)
        return os.dup(descriptor) if handle == -1 else msvcrt.open_osfhandle(handle, os.O_RDONLY)

    def read_into(descriptor: int, buffer: memoryview, offset: int) -> int:
        with _seeking, open(descriptor, "rb", buffering=0, closefd=False) as file:
            position = file.tell()
            file.seek(offset)
            count = file.readinto(buffer)
            file.seek(position)
        return count

else:

    def hold(descriptor: int) -> int:
        """A descriptor of its own, which keeps the old bytes when the file is replaced or removed."""
        return os.dup(descriptor)

    def read_into(descriptor: int, buffer: memoryview, offset: int) -> int:
        """It moves no position, so threads and forked processes can share the descriptor."""
        if sys.platform == "emscripten":  # Python in a browser has no preadv.
            data = os.pread(descriptor, len(buffer), offset)
            buffer[: len(data)] = data
            return len(data)
        return os.preadv(descriptor, [buffer], offset)


def replace(new: str, path: str) -> None:
    try:
        os.replace(new, path)
    except PermissionError:
        if sys.platform != "win32":
            raise
        _replace_in_two_steps(new, path)


def _replace_in_two_steps(new: str, path: str) -> None:
    """Windows replaces no file that is held, but lets it be renamed."""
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
        with suppress(OSError):  # It goes when its last holder does.
            os.close(os.open(aside, os.O_RDONLY | os.O_TEMPORARY))
