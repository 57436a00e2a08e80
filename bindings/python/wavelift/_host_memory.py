"""The arrays of a launch: which of them share memory, and how the device gets to use it."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import LaunchError

Bytes: TypeAlias = npt.NDArray[np.uint8]


def bytes_of(name: str, array: npt.NDArray[Any]) -> Bytes:
    if array.dtype.hasobject or array.dtype.newbyteorder("<") != array.dtype:
        raise LaunchError(f"{name} has the dtype {array.dtype}, but a GPU needs little-endian numbers")
    if not array.flags.c_contiguous:
        raise LaunchError(f"{name} is not contiguous in C order; numpy.ascontiguousarray makes a copy that is")
    return np.asarray(array).reshape(-1).view(np.uint8)


class Span(NamedTuple):
    """Some of the host's memory, as the extension module takes it."""

    name: str
    address: int
    size: int
    is_writable: bool


def span_of(name: str, array: Bytes) -> Span:
    return Span(name, array.ctypes.data, array.size, array.flags.writeable)


def merge(spans: Iterable[Span]) -> list[Span]:
    """Makes one of those that overlap. It is writable only if writable ones cover all of it."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.address, -span.size, not span.is_writable)):
        if not merged or span.address >= merged[-1].address + max(merged[-1].size, 1):
            merged += [span] if span.address else []
            continue
        name, address, size, is_writable = merged[-1]
        end = span.address + span.size
        if end > address + size:
            size, is_writable = end - address, is_writable and span.is_writable
        merged[-1] = Span(f"{name} and {span.name}" if span.name else name, address, size, is_writable)
    return merged


@dataclass
class Group:
    """The host memory under arrays that overlap, which is one allocation on the device."""

    start: int
    size: int = 0
    views: dict[int, tuple[slice, Bytes]] = field(default_factory=dict)
    """Each array and its place in the group, by its index among the arguments."""

    @property
    def name(self) -> str:
        return "argument " + " and ".join(map(str, sorted(self.views)))

    def conflicts_with(self, other: "Group") -> bool:
        overlaps = self.start < other.start + other.size and other.start < self.start + self.size
        return overlaps and any(array.flags.writeable for _, array in [*self.views.values(), *other.views.values()])

    def in_place(self) -> Span | None:
        """Its own memory, if that is aligned as the device needs, and is all writable or all read-only."""
        kinds = {array.flags.writeable for _, array in self.views.values()}
        return Span(self.name, self.start, self.size, *kinds) if len(kinds) == 1 and self.start % 8 == 0 else None


class Copy:
    """Stands in for a group that cannot be used in place. Other threads may change the arrays meanwhile."""

    def __init__(self, group: Group) -> None:
        self.views = group.views
        self.before = np.empty(group.size, np.uint8)
        for place, array in self.views.values():
            self.before[place] = array
        self.after = np.empty((group.size + 7) // 8, np.uint64).view(np.uint8)[: group.size]
        self.after[:] = self.before
        self.span = span_of(group.name, self.after)

    def check_writable(self) -> None:
        forbidden = self.after != self.before
        for place, array in self.views.values():
            if array.flags.writeable:
                forbidden[place] = False
        for index, (place, _) in self.views.items():
            if forbidden[place].any():
                raise LaunchError(f"the kernel changed argument {index}, which is a read-only array")

    def write_back(self) -> None:
        for place, array in self.views.values():
            if array.flags.writeable:
                np.copyto(array, self.after[place], where=self.after[place] != self.before[place])


def share(arrays: dict[int, Bytes]) -> list[Group]:
    groups: list[Group] = []
    for address, index in sorted((array.ctypes.data, index) for index, array in arrays.items()):
        if not groups or address >= groups[-1].start + groups[-1].size:
            groups.append(Group(address))
        group, array = groups[-1], arrays[index]
        offset = address - group.start
        group.views[index] = slice(offset, offset + array.size), array
        group.size = max(group.size, offset + array.size)
    return groups


_claims: dict[object, tuple[int, list[Group]]] = {}
"""The thread and the groups of each launch that is under way."""
_claims_changed = threading.Condition()


@contextlib.contextmanager
def claim(groups: list[Group]) -> Iterator[None]:
    """Waits for other threads' launches on the same memory. If one failed, it would undo the work of the other."""
    launch, thread = object(), threading.get_ident()

    def is_free() -> bool:
        taken = (group for owner, theirs in _claims.values() if owner != thread for group in theirs)
        return not any(ours.conflicts_with(other) for other in taken for ours in groups)

    try:
        with _claims_changed:
            _claims_changed.wait_for(is_free)
            _claims[launch] = thread, groups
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
