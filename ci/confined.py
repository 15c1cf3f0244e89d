#!/usr/bin/env python3
"""Runs a command where namespaces are refused, as Docker's default profile refuses them.

A drill then closes the network by seccomp. With `--no-seccomp` before the command, that is refused too.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

# The numbers of system calls on x86-64 and on 64-bit Arm.
CALLS = {"unshare": (272, 97), "mount": (165, 40), "pidfd_getfd": (438, 438), "seccomp": (317, 277)}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x00050000, 0x7FFF0000
SET_NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2


def refuse(calls: list[str]) -> None:
    steps = [(LOAD, 0, 0, 0)]
    for call in calls:
        number = CALLS[call][platform.machine() == "aarch64"]
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL | errno.EPERM)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    zero = ctypes.c_ulong(0)
    if prctl(SET_NO_NEW_PRIVILEGES, ctypes.c_ulong(1), zero, zero, zero) or prctl(SET_SECCOMP, FILTER, program):
        raise OSError(ctypes.get_errno(), "the filter was not installed")


def main() -> None:
    command, calls = sys.argv[1:], ["unshare", "mount", "pidfd_getfd"]
    if command[:1] == ["--no-seccomp"]:
        command, calls = command[1:], [*calls, "seccomp"]
    if not command:
        sys.exit(__doc__)
    refuse(calls)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
