"""Finds the memory that a launch may use: its arguments' storages, and those whose addresses the program has taken.

A kernel sees nothing else, so straying into another tensor is a fault.
"""

import contextlib
import sys
import weakref
from types import FrameType
from typing import Any
from unittest import mock

import torch
from triton.runtime.jit import TensorWrapper

from .._errors import LaunchError
from .._host_memory import Span

_LIBRARIES = ("torch", "triton", "wavelift")
"""They take addresses to test alignment or to compare, and never store one for a kernel."""

_taken: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
"""Each storage whose address could be in a table, with its name in reports."""


def watch_addresses(undo: contextlib.ExitStack) -> None:
    of_tensor, of_storage = torch.Tensor.data_ptr, torch.UntypedStorage.data_ptr

    def tensor_address(tensor: Any) -> Any:
        address = of_tensor(tensor)
        if address and (place := _place_in_program()):
            with torch._C.DisableTorchFunction():
                _note(tensor.untyped_storage(), place)
        return address

    def storage_address(storage: Any) -> Any:
        if place := _place_in_program():
            _note(storage, place)
        return of_storage(storage)

    undo.enter_context(mock.patch.object(torch.Tensor, "data_ptr", tensor_address))
    undo.enter_context(mock.patch.object(torch.UntypedStorage, "data_ptr", storage_address))
    undo.callback(_taken.clear)


def _note(storage: Any, place: str) -> None:
    if storage.device.type == "cpu":
        _taken[storage] = f"the tensor whose address was taken at {place}"


def _place_in_program() -> str | None:
    """The line that has called the caller, unless it is a library's."""
    frame = sys._getframe(2)
    # `TensorWrapper` and `TypedStorage` pass the call on.
    while _is_in_library(frame) and frame.f_back and frame.f_code.co_name in ("data_ptr", "_data_ptr"):
        frame = frame.f_back
    return None if _is_in_library(frame) else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _is_in_library(frame: FrameType) -> bool:
    # Triton generates the function that binds a kernel's arguments, so that is in no package.
    names = frame.f_globals
    return str(names.get("__package__")).partition(".")[0] in _LIBRARIES or "specialize_impl" in names


class Reach:
    """The storages of one launch, which this keeps alive. Its methods expect torch's function modes to be off."""

    def __init__(self) -> None:
        self._arguments: dict[Any, list[str]] = {}
        self._kept: dict[Any, str] = {}

    def address_of(self, name: str, pointer: Any) -> int:
        """Takes what Triton's own launcher does: `None`, an address, or anything with a `data_ptr`."""
        if pointer is None or isinstance(pointer, int):
            return pointer or 0
        while isinstance(pointer, TensorWrapper):
            pointer = pointer.base
        if isinstance(pointer, torch.Tensor):
            if not pointer.is_cpu:
                raise LaunchError(f"{name} is on the device {pointer.device}, and the emulator needs the CPU's memory")
            self._arguments.setdefault(pointer.untyped_storage(), []).append(name)
        elif not hasattr(pointer, "data_ptr"):
            raise LaunchError(f"{name} is a pointer, and takes a tensor, not a {type(pointer).__name__}")
        # Any other wrapper is the program's own, so the tensor inside it is found as one in a table is.
        return int(pointer.data_ptr())

    def spans(self) -> list[Span]:
        names = {storage: f"the storage of {' and '.join(names)}" for storage, names in self._arguments.items()}
        self._kept = dict(_taken.items()) | names
        return [Span(name, storage.data_ptr(), storage.nbytes(), True) for storage, name in self._kept.items()]
