"""An emulated GPU whose memory and code last between launches."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeAlias, TypeVar, Unpack

import numpy as np
import numpy.typing as npt

from . import _host_memory, _launch, _native
from ._errors import KernelFault, KernelWarning, LaunchError, in_range
from ._host_memory import Span
from ._launch import Buffer, KernelArgument, Levels, Profile, RunOptions, Stats

_Result = TypeVar("_Result")
_Bytes: TypeAlias = npt.NDArray[Any] | bytes | bytearray | memoryview


class Device:
    """An emulated GPU. Its memory and modules last until it is collected, and several threads' calls take turns.

    Args:
        target: Its target ID. By default it becomes what the code that it loads needs.
        checks: The levels for init and fini kernels, as in `launch`.
        strict: Make their warnings faults.
    """

    def __init__(self, target: str | None = None, *, checks: Levels | None = None, strict: bool = False) -> None:
        self._native = _native.Device(target, _launch.levels(checks, strict))
        self._lock = threading.RLock()
        self._mapped: dict[int, object] = {}

    def load(self, code: bytes) -> "Module":
        """Loads a code object or an offload bundle, and runs its init kernels. It may use earlier modules' symbols."""
        return Module(self, self._running(self._native.load, code))

    def allocate(self, size: int, name: str = "an allocation", *, zeroed: bool = False) -> Buffer:
        """Makes a buffer, which faults call `name`. Unless it is `zeroed`, its bytes count as never written."""
        with self._lock:
            return Buffer(self._native.allocate(name, in_range("size", size, 0, bits=64), bool(zeroed)), size)

    def map(self, memory: _Bytes, name: str = "mapped memory") -> Buffer:
        """Lets kernels use an array or another buffer in place, at its own address, and keeps it alive until `free`."""
        array = _as_array(name, memory)
        with self._lock:
            address = self._native.map(_host_memory.span_of(name, array))
            self._mapped[address] = array
        return Buffer(address, array.size)

    def free(self, buffer: Buffer) -> None:
        """Frees what `allocate` or `map` gave. A kernel that uses it later faults."""
        with self._lock:
            self._native.free(buffer.address)
            self._mapped.pop(buffer.address, None)

    def read(self, buffer: Buffer) -> bytes:
        """Copies a buffer's bytes to the host."""
        with self._lock:
            return self._native.read(buffer.address, buffer.size)

    def write(self, buffer: Buffer, contents: _Bytes) -> None:
        """Copies bytes from the host to the start of a buffer."""
        data = contents if isinstance(contents, bytes) else _as_array("the data", contents).tobytes()
        with self._lock:
            self._native.write(buffer.part(0, len(data)).address, data)

    def take_profiles(self) -> list[Profile]:
        """Takes a profile for each kernel that was launched with `profile` since the last call."""
        with self._lock:
            return [Profile(*fields) for fields in self._native.take_profiles()]

    def _running(self, work: Callable[..., _Result], *arguments: object, json: str | None = None) -> _Result:
        """Does what runs kernels, and passes on their warnings. What they print waits for a launch's end or a fault."""
        found: list[KernelWarning] = []
        fault_line = ""
        try:
            with self._lock:
                try:
                    return work(*arguments)
                except KernelFault as fault:
                    fault.printed, fault.printed_errors = self._native.take_printed()
                    fault_line = fault.json
                    raise
                finally:
                    found = [KernelWarning(*fields) for fields in self._native.take_warnings()]
        finally:
            if json and (found or fault_line):
                # One write, so that the lines of several processes do not mix.
                with open(json, "ab", buffering=0) as file:
                    file.write("".join([*(warning.json for warning in found), fault_line]).encode())
            for warning in found:
                warnings.warn(warning, stacklevel=_level_of_caller())


@dataclass(frozen=True, eq=False)
class Module:
    """Code that `Device.load` has loaded."""

    device: Device
    _native: _native.Module

    def launch(
        self,
        kernel: str,
        *arguments: KernelArgument | Buffer,
        grid: int | Sequence[int],
        workgroup: int | Sequence[int],
        dynamic_lds: int = 0,
        cooperative: bool = False,
        **options: Unpack[RunOptions],
    ) -> Stats:
        """Runs a kernel to its end. Options, errors and warnings are those of `wavelift.emulator.launch`.

        A `Buffer` is a pointer. An array is mapped for this launch alone, so it must not be mapped already. Memory keeps
        what the kernel wrote before a fault or Ctrl-C.
        """
        spans, values = [], []
        for index, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray):
                name = f"argument {index}"
                spans.append(_host_memory.span_of(name, _host_memory.bytes_of(name, argument)))
                argument = Buffer(spans[-1].address, spans[-1].size)
            values.append(_launch.value(index, argument))
        request = _launch.geometry(grid, workgroup, dynamic_lds, cooperative) | _launch.settings(**options)
        return self._launch(kernel, values, spans, request)

    def _launch(self, kernel: str, values: Sequence[object], spans: Iterable[Span], request: dict[str, Any]) -> Stats:
        """The caller keeps the memory of `spans` alive."""
        given = {"module": self._native, "kernel": kernel, "arguments": values, "spans": _host_memory.merge(spans)}
        with self.device._lock:
            totals = self.device._running(_native.launch, self.device._native, request | given, json=request["json"])
            printed, errors = self.device._native.take_printed()
        return Stats(**totals, printed=printed, printed_errors=errors)

    def variable(self, name: str) -> Buffer:
        """Finds a symbol that the module defines and does not keep local, such as a `__device__` variable."""
        with self.device._lock:
            found = self.device._native.variable(self._native, name)
        if found is None:
            raise LaunchError(f"the module has no variable named {name!r}, or has been unloaded")
        return Buffer(*found)

    def unload(self) -> None:
        """Runs its fini kernels, and removes its code and variables."""
        self.device._running(self.device._native.unload, self._native)


def _as_array(name: str, memory: _Bytes) -> _host_memory.Bytes:
    # The view keeps a `bytearray` from being resized, and so from moving.
    return _host_memory.bytes_of(name, memory if isinstance(memory, np.ndarray) else np.asarray(memoryview(memory)))


def is_in(frame: FrameType, *libraries: str) -> bool:
    """Whether a frame runs code of wavelift, Triton, tinygrad or one of `libraries`."""
    name = frame.f_globals.get("__package__") or frame.f_globals.get("__name__")
    # tinygrad runs its rewrite rules with globals that name no module.
    return not name or str(name).partition(".")[0] in ("contextlib", "tinygrad", "triton", "wavelift", *libraries)


def _level_of_caller() -> int:
    """The `stacklevel` of the nearest frame outside wavelift and the libraries that launch through it."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and is_in(frame):
        frame, level = frame.f_back, level + 1
    return level
