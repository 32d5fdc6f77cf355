"""Windows' counterpart of a process group: a job object. Its members end with it, and it ends with the runner."""

import ctypes
import sys
from ctypes import wintypes

import psutil

assert sys.platform == "win32"

# Suspended, so that it starts nothing before it has joined; and in a group of its own, which Ctrl-C does not reach.
CREATION_FLAGS = 0x4 | 0x200
EXTENDED_LIMIT_INFORMATION = 9
DIE_ON_UNHANDLED_EXCEPTION = 0x400  # Or a crash would wait for somebody to close a dialog.
KILL_ON_JOB_CLOSE = 0x2000
PROCESS_SET_QUOTA_AND_TERMINATE = 0x100 | 0x1

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
kernel32.CreateJobObjectW.restype = kernel32.OpenProcess.restype = wintypes.HANDLE


class BasicLimits(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
    )


class ExtendedLimits(ctypes.Structure):
    _fields_ = (("basic", BasicLimits), ("io_counters", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4))


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Job:
    def __init__(self, pid: int) -> None:
        """Takes in a process that was started with CREATION_FLAGS, and lets it run."""
        self._handle: wintypes.HANDLE | None = wintypes.HANDLE(_checked(kernel32.CreateJobObjectW(None, None)))
        limits = ExtendedLimits(BasicLimits(flags=KILL_ON_JOB_CLOSE | DIE_ON_UNHANDLED_EXCEPTION))
        information = EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        _checked(kernel32.SetInformationJobObject(self._handle, *information))
        process = wintypes.HANDLE(_checked(kernel32.OpenProcess(PROCESS_SET_QUOTA_AND_TERMINATE, False, pid)))
        try:
            _checked(kernel32.AssignProcessToJobObject(self._handle, process))
        finally:
            kernel32.CloseHandle(process)
        psutil.Process(pid).resume()

    def kill(self) -> None:
        if handle := self._handle:
            self._handle = None
            kernel32.TerminateJobObject(handle, 1)
            kernel32.CloseHandle(handle)
