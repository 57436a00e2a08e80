"""Runs kernels on the CPU, on NumPy arrays, and reports what would go wrong on a GPU."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _host_memory, _native
from ._errors import KernelWarning, LaunchError, in_range

__all__ = ["KernelArgument", "Local", "Stats", "launch"]


@dataclass(frozen=True)
class Local:
    """An OpenCL `__local` pointer to this many bytes."""

    size: int


@dataclass(frozen=True, kw_only=True)
class Stats:
    """Totals over the waves of a launch."""

    waves: int
    instructions: int
    """Without `s_nop`, waits, `s_delay_alu` and `s_clause`."""
    cycles: int | None
    """With `model_cycles`, those that each wave would take alone, by a model and not by measurement."""
    printed: str
    """What the kernel printed with OpenCL's `printf`."""


KernelArgument: TypeAlias = npt.NDArray[Any] | np.generic | bytes | Local | None
"""An array is a pointer, a NumPy scalar or `bytes` is a value, and `None` is a null pointer."""


def launch(
    code: bytes,
    kernel: str,
    *arguments: KernelArgument,
    grid: int | Sequence[int],
    workgroup: int | Sequence[int],
    dynamic_lds: int = 0,
    device: str | None = None,
    stack_size: int | None = None,
    instruction_limit: int | None = None,
    threads: int | None = None,
    checks: Mapping[str, Literal["allow", "warn", "deny"]] | None = None,
    strict: bool = False,
    find_races: bool = False,
    model_cycles: bool = False,
) -> Stats:
    """Runs a kernel on a fresh device, with the GIL released. Arrays change in place, and only if it succeeds.

    Launches of several threads on the same memory take turns. Ctrl-C stops a launch, and leaves its arrays as they were.

    Args:
        code: A linked code object from any producer, or an offload bundle with an entry that fits the device.
        kernel: The kernel's name.
        arguments: One for each explicit argument. Arrays that share memory here share it on the device.
        grid: The work-items, not workgroups, in each of one to three dimensions.
        workgroup: A workgroup's work-items in each dimension.
        dynamic_lds: Bytes of `extern __shared__` memory.
        device: The device's target ID. By default it fits the code.
        stack_size: The limit in bytes for a dynamic stack, 16384 by default.
        instruction_limit: A workgroup that executes more is a fault. The default is 500 million.
        threads: How many run workgroups. The default is one for each core.
        checks: Levels for the emulator's checks by name, such as `{"d16-halves": "allow"}`.
        strict: Make every warning a fault.
        find_races: Look for races between waves, on one thread.
        model_cycles: Fill `Stats.cycles`.

    Raises:
        OptionsError: An option is wrong.
        LaunchError: A runtime would refuse the code, or the arguments or sizes do not suit the kernel.
        KernelFault: The kernel did something wrong, such as reading outside an array.

    Warns:
        KernelWarning: Once for each instruction that breaks a rule whose level is "warn".
    """
    arrays = {index: array for index, array in enumerate(arguments) if isinstance(array, np.ndarray)}
    buffers = _host_memory.share({index: _host_memory.bytes_of(index, array) for index, array in arrays.items()})
    pointers = {
        index: (number, place.start)
        for number, buffer in enumerate(buffers)
        for index, (place, _) in buffer.views.items()
    }
    request = {
        "kernel": kernel,
        "arguments": [pointers.get(index) or _value(index, argument) for index, argument in enumerate(arguments)],
        "grid": _sizes("grid", grid),
        "workgroup": _sizes("workgroup", workgroup),
        "dynamic_lds": in_range("dynamic_lds", dynamic_lds, 0),
        "device": device,
        "stack_size": None if stack_size is None else in_range("stack_size", stack_size, 0),
        "instruction_limit": (
            None if instruction_limit is None else in_range("instruction_limit", instruction_limit, 1, bits=64)
        ),
        "threads": None if threads is None else in_range("threads", threads, 1),
        "checks": [(str(name), str(level)) for name, level in (checks or {}).items()],
        "strict": bool(strict),
        "find_races": bool(find_races),
        "model_cycles": bool(model_cycles),
    }
    found: list[tuple[str, str]] = []
    with _host_memory.claim(buffers):
        before = [buffer.read() for buffer in buffers]
        named = [(buffer.name, contents) for buffer, contents in zip(buffers, before, strict=True)]
        try:
            stats, after = _native.launch(code, {**request, "buffers": named}, found)
        finally:
            for message, check in found:
                warnings.warn(KernelWarning(message, check), stacklevel=2)
        versions = zip(buffers, before, after, strict=True)
        changes = [_host_memory.Change(buffer, old, new) for buffer, old, new in versions if old != new]
        for change in changes:
            change.check_writable()
        for change in changes:
            change.write()
    return Stats(**stats)


def _value(index: int, argument: object) -> bytes | int | None:
    """Gives an argument that is no array in the extension module's terms."""
    if argument is None:
        return None
    if isinstance(argument, Local):
        return in_range(f"the size of argument {index}", argument.size, 0)
    if isinstance(argument, np.generic | bytes | bytearray):
        return argument.tobytes() if isinstance(argument, np.generic) else bytes(argument)
    # The metadata gives a value's size and not its type, so 2 could be meant as an integer or as a float.
    raise LaunchError(
        f"argument {index} is of the type {type(argument).__name__}; give an array for a pointer, "
        "and a NumPy scalar such as numpy.int32(5) or numpy.float32(0.5) for a value"
    )


def _sizes(name: str, sizes: int | Sequence[int]) -> list[int]:
    return [in_range(f"a size of the {name}", size, 1) for size in np.atleast_1d(sizes).tolist()]
