"""The arrays of a launch: which of them share memory, and how they get to the device and back."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import LaunchError

Bytes: TypeAlias = npt.NDArray[np.uint8]


def bytes_of(index: int, array: npt.NDArray[Any]) -> Bytes:
    if array.dtype.hasobject or array.dtype.newbyteorder("<") != array.dtype:
        raise LaunchError(f"argument {index} has the dtype {array.dtype}, but a GPU needs little-endian numbers")
    if not array.flags.c_contiguous:
        raise LaunchError(
            f"argument {index} is not contiguous in C order; numpy.ascontiguousarray makes a copy that is"
        )
    return np.asarray(array).reshape(-1).view(np.uint8)


@dataclass
class Buffer:
    """The host memory under arrays that overlap, which is one allocation on the device."""

    start: int
    size: int = 0
    views: dict[int, tuple[slice, Bytes]] = field(default_factory=dict)
    """Each array and its place in the buffer, by its index among the arguments."""

    @property
    def name(self) -> str:
        return "argument " + " and ".join(map(str, sorted(self.views)))

    def conflicts_with(self, other: "Buffer") -> bool:
        overlaps = self.start < other.start + other.size and other.start < self.start + self.size
        return overlaps and any(array.flags.writeable for _, array in [*self.views.values(), *other.views.values()])

    def read(self) -> bytes:
        contents = np.empty(self.size, np.uint8)
        for place, array in self.views.values():
            contents[place] = array
        return contents.tobytes()


class Change:
    """The bytes of a buffer that a kernel changed. Other threads may have changed the rest meanwhile."""

    def __init__(self, buffer: Buffer, before: bytes, after: bytes) -> None:
        self.views = buffer.views
        self.after = np.frombuffer(after, np.uint8)
        self.is_changed = self.after != np.frombuffer(before, np.uint8)

    def check_writable(self) -> None:
        forbidden = self.is_changed.copy()
        for place, array in self.views.values():
            if array.flags.writeable:
                forbidden[place] = False
        for index, (place, _) in self.views.items():
            if forbidden[place].any():
                raise LaunchError(f"the kernel changed argument {index}, which is a read-only array")

    def write(self) -> None:
        for place, array in self.views.values():
            if array.flags.writeable:
                np.copyto(array, self.after[place], where=self.is_changed[place])


def share(arrays: dict[int, Bytes]) -> list[Buffer]:
    buffers: list[Buffer] = []
    for address, index in sorted((array.ctypes.data, index) for index, array in arrays.items()):
        if not buffers or address >= buffers[-1].start + buffers[-1].size:
            buffers.append(Buffer(address))
        buffer, array = buffers[-1], arrays[index]
        offset = address - buffer.start
        buffer.views[index] = slice(offset, offset + array.size), array
        buffer.size = max(buffer.size, offset + array.size)
    return buffers


_claims: dict[object, tuple[int, list[Buffer]]] = {}
"""The thread and the buffers of each launch that is under way."""
_claims_changed = threading.Condition()


@contextlib.contextmanager
def claim(buffers: list[Buffer]) -> Iterator[None]:
    """Waits for other threads' launches on the same memory. Each works on a copy, so their atomics would not add up."""
    launch, thread = object(), threading.get_ident()

    def is_free() -> bool:
        taken = (buffer for owner, theirs in _claims.values() if owner != thread for buffer in theirs)
        return not any(ours.conflicts_with(other) for other in taken for ours in buffers)

    try:
        with _claims_changed:
            _claims_changed.wait_for(is_free)
            _claims[launch] = thread, buffers
        yield
    finally:
        with _claims_changed:
            _claims.pop(launch, None)
            _claims_changed.notify_all()


def _forget_claims() -> None:
    """The threads that hold them do not exist in a forked process."""
    global _claims_changed
    _claims.clear()
    _claims_changed = threading.Condition()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_claims)
