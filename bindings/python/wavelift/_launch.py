"""The arguments, options and results of a launch, and their form for the extension module."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
import numpy.typing as npt

from ._errors import LaunchError, in_range

Levels: TypeAlias = Mapping[str, Literal["allow", "warn", "deny"]]


@dataclass(frozen=True)
class Local:
    """An OpenCL `__local` pointer to this many bytes."""

    size: int


@dataclass(frozen=True)
class Buffer:
    """Some bytes in a `Device`'s address space. As an argument, it is a pointer to the first."""

    address: int
    size: int

    def part(self, offset: int, size: int | None = None) -> "Buffer":
        """Gives `size` of its bytes from `offset` on, or all the rest."""
        size = self.size - offset if size is None else size
        if not 0 <= offset <= offset + size <= self.size:
            raise LaunchError(f"a buffer of {self.size} bytes has no part of {size} at offset {offset}")
        return Buffer(self.address + offset, size)


@dataclass(frozen=True)
class Profile:
    """Where the modelled cycles go, in the launches of one kernel at one occupancy. It prints as its `text`."""

    kernel: str
    cycles: int
    text: str = field(repr=False)
    """A summary, and the dearest source lines."""
    listing: str = field(repr=False)
    """The summary, and every instruction that executed."""
    json: str = field(repr=False)
    """All of it, as a line of `wavelift run --profile-json`."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Stats:
    """Totals over the waves of a launch."""

    waves: int
    instructions: int
    """Without `s_nop`, waits, `s_delay_alu` and `s_clause`."""
    cycles: int | None
    """With `model_cycles` or `profile`, those of one compute unit that is kept full, by a model and not by measurement."""
    printed: str
    """What the kernel printed to standard output."""
    printed_errors: str = ""
    """And to standard error."""
    profile: Profile | None = None
    """From `launch` with `profile`. A `Device` sums its launches instead, for `take_profiles`."""


KernelArgument: TypeAlias = npt.NDArray[Any] | np.generic | bytes | Local | None
"""An array is a pointer, a NumPy scalar or `bytes` is a value, and `None` is a null pointer."""


class RunOptions(TypedDict, total=False):
    """How the emulator runs a kernel. `wavelift.emulator.launch` describes each."""

    stack_size: int | None
    instruction_limit: int | None
    threads: int | None
    checks: Levels | None
    strict: bool
    find_races: bool
    model_cycles: bool
    profile: bool
    json: str | os.PathLike[str] | None


def levels(checks: Levels | None, strict: bool) -> tuple[bool, list[tuple[str, str]]]:
    return bool(strict), [(str(name), str(level)) for name, level in (checks or {}).items()]


def settings(
    *,
    stack_size: int | None = None,
    instruction_limit: int | None = None,
    threads: int | None = None,
    checks: Levels | None = None,
    strict: bool = False,
    find_races: bool = False,
    model_cycles: bool = False,
    profile: bool = False,
    json: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    return {
        "stack_size": None if stack_size is None else in_range("stack_size", stack_size, 0),
        "instruction_limit": (
            None if instruction_limit is None else in_range("instruction_limit", instruction_limit, 1, bits=64)
        ),
        "threads": None if threads is None else in_range("threads", threads, 1),
        "levels": levels(checks, strict),
        "find_races": bool(find_races),
        "model_cycles": bool(model_cycles),
        "profile": bool(profile),
        "json": None if json is None else os.path.abspath(json),
    }


def geometry(
    grid: int | Sequence[int], workgroup: int | Sequence[int], dynamic_lds: int, cooperative: bool
) -> dict[str, Any]:
    def sizes(name: str, given: int | Sequence[int]) -> list[int]:
        return [in_range(f"a size of the {name}", size, 1) for size in np.atleast_1d(given).tolist()]

    return {
        "grid": sizes("grid", grid),
        "workgroup": sizes("workgroup", workgroup),
        "dynamic_lds": in_range("dynamic_lds", dynamic_lds, 0),
        "cooperative": bool(cooperative),
    }


def value(index: int, argument: object) -> bytes | int | tuple[int] | None:
    """Gives an argument that is no array in the extension module's terms."""
    if argument is None:
        return None
    if isinstance(argument, Buffer):
        return in_range(f"the address of argument {index}", argument.address, 0, bits=64)
    if isinstance(argument, Local):
        return (in_range(f"the size of argument {index}", argument.size, 0),)
    if isinstance(argument, np.generic | bytes | bytearray):
        return argument.tobytes() if isinstance(argument, np.generic) else bytes(argument)
    # The metadata gives a value's size and not its type, so 2 could be meant as an integer or as a float.
    raise LaunchError(
        f"argument {index} is of the type {type(argument).__name__}; give an array for a pointer, "
        "and a NumPy scalar such as numpy.int32(5) or numpy.float32(0.5) for a value"
    )
