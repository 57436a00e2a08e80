"""Holds a launch's arguments to the signature of a Triton kernel. Its code object has only their sizes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from triton.compiler import ASTSource

from .._errors import LaunchError

_DTYPES: dict[str, str] = {
    **dict.fromkeys(["i1", "u1"], "bool"),
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"{kind}{bits}": f"float{bits}" for kind in ("fp", "f") for bits in (16, 32, 64)},
}
"""NumPy's name for each type. A kernel from an IR file has MLIR's names, such as `f32`."""

_NARROW_FLOATS: dict[str, tuple[str, int]] = {
    "bf16": ("bfloat16", 16),
    **dict.fromkeys(["fp8e4nv", "f8E4M3FN"], ("float8_e4m3fn", 8)),
    **dict.fromkeys(["fp8e5", "f8E5M2"], ("float8_e5m2", 8)),
    **dict.fromkeys(["fp8e4b8", "f8E4M3FNUZ"], ("float8_e4m3fnuz", 8)),
    **dict.fromkeys(["fp8e5b16", "f8E5M2FNUZ"], ("float8_e5m2fnuz", 8)),
    "fp8e4b15": ("float8_e4m3b15", 8),
}
"""The types that NumPy lacks: their names in `ml_dtypes`, and their bits. Integers of that width stand for them too."""


@dataclass(frozen=True)
class Parameter:
    """One that is left at run time."""

    type: str
    divisor: int = 1
    """What the kernel assumes that an integer is a multiple of."""
    is_signless: bool = False
    """MLIR's integer types have no sign."""

    def take(self, index: int, argument: Any) -> Any:
        """Gives the argument as the emulator takes it. `bytes` are the caller's own encoding of a value."""
        name = f"argument {index} has the type {self.type}"
        if self.type.startswith("*"):
            if argument is not None:
                self._check_array(name, argument)
            return argument
        if isinstance(argument, bytes | bytearray) or self.type not in _DTYPES | _NARROW_FLOATS:
            return argument
        is_scalar = isinstance(argument, int | float | np.generic)
        number = np.asarray(argument).item() if is_scalar else None
        if not isinstance(number, int | float):
            raise LaunchError(f"{name}, and takes a number, not a {type(argument).__name__}")
        value = self._encode(number)
        if value is None:
            raise LaunchError(f"{name}, and {argument} is not a value of it")
        if isinstance(value, np.integer) and int(value) % self.divisor:
            raise LaunchError(f"{name}, and the kernel was compiled for multiples of {self.divisor}, not {argument}")
        return value

    def _check_array(self, name: str, array: Any) -> None:
        if not isinstance(array, np.ndarray):
            raise LaunchError(f"{name}, and takes a NumPy array or None, not a {type(array).__name__}")
        # `*k` points to constants.
        element = self.type.removeprefix("*").removeprefix("k")
        if element in _NARROW_FLOATS:
            own, bits = _NARROW_FLOATS[element]
            fitting = [own, f"uint{bits}", f"int{bits}"]
        elif element in _DTYPES:
            own = _DTYPES[element]
            fitting = [own, "bool" if own == "int8" else own, f"u{own}"] if self.is_signless else [own]
        else:
            return
        if array.dtype.name not in fitting:
            raise LaunchError(
                f"{name}, and takes an array of {own}, not {array.dtype}; astype converts it, and view keeps its bits"
            )

    def _encode(self, number: float) -> np.generic | None:
        if self.type == "bf16":
            return _bfloat_bits(number)
        if self.type not in _DTYPES:
            return None
        dtype = np.dtype(_DTYPES[self.type])
        if dtype.kind != "f":
            if self.is_signless and dtype.kind == "i" and number >= 0:
                dtype = np.dtype(f"u{dtype.name}")
            least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if not least <= number <= most or number != int(number):
                return None
        value: np.generic = dtype.type(number)
        return value


def _bfloat_bits(number: float) -> np.void:
    """Triton's launcher makes a float32 of the number, and drops its low half."""
    single = np.float32("nan" if math.isnan(number) else number)
    return np.void(single.tobytes()[2:])


def parameters(source: Any) -> list[Parameter]:
    """Lists the parameters that are left at run time, with tuples flattened."""
    if not isinstance(source, ASTSource):
        return [Parameter(name, is_signless=True) for name in source.signature.values()]

    def flatten(path: tuple[int, ...], types: str | tuple[Any, ...]) -> list[Parameter]:
        if path in source.constants or types == "constexpr":
            return []
        if isinstance(types, str):
            return [Parameter(types, dict(source.attrs.get(path, [])).get("tt.divisibility", 1))]
        return [each for index, member in enumerate(types) for each in flatten((*path, index), member)]

    return flatten((), tuple(source.signature.get(name, "constexpr") for name in source.fn.arg_names))
