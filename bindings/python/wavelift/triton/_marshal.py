"""Turns the arguments of `kernel[grid](...)` into the kernel's, as Triton's launcher for HIP does."""

import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from triton.compiler import ASTSource

from .._errors import LaunchError
from ._tensors import Reach


def marshal(source: Any, arguments: Sequence[Any], reach: Reach) -> list[bytes | int]:
    """`arguments` has the `constexpr` ones too. A pointer becomes an address, and a value its bytes."""
    types = list(source.signature.values())
    names = list(source.signature) if isinstance(source, ASTSource) else range(len(types))
    if len(arguments) != len(types):
        raise LaunchError(f"{source.name} takes {len(types)} arguments, but was given {len(arguments)}")
    return [
        reach.address_of(name, value) if kind.startswith("*") else _encode(name, kind, value)
        for parameter, kinds, argument in zip(names, types, arguments, strict=True)
        for name, kind, value in _flatten(f"argument {parameter}", kinds, argument)
    ]


def _flatten(name: str, kind: str | tuple[Any, ...], value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for index, (member_kind, member) in enumerate(zip(kind, value, strict=True)):
            yield from _flatten(f"{name}[{index}]", member_kind, member)
    elif kind.startswith("tensordesc"):
        # With no hardware for descriptors, the compiler expands one into its fields, and then its shape and strides.
        yield name, "*", value.base
        yield from ((name, "i64", number) for number in (*value.shape, *value.strides))
        yield from ((name, "i1", flag) for flag in (value.padding == "nan", value.round_f32_to_tf32))
        yield from ((name, "i32", size) for size in value.shape)
        yield from ((name, "i64", stride) for stride in value.strides)
    elif kind != "constexpr":
        yield name, kind, value


def _encode(name: str, kind: str, value: Any) -> bytes:
    """As C's conversions do, integers wrap and a `fp32` overflows to infinity. A `bf16` is truncated."""
    try:
        if kind[0] in "iu":
            size = max(int(kind[1:]) // 8, 1)
            return (operator.index(value) % (1 << 8 * size)).to_bytes(size, "little")
        if kind in ("fp32", "f32", "bf16"):
            with np.errstate(over="ignore"):
                single = struct.pack("<f", np.float32(float(value)))
            return single[2:] if kind == "bf16" else single
        return struct.pack({"fp16": "<e", "f16": "<e", "fp64": "<d", "f64": "<d"}[kind], float(value))
    except (KeyError, OverflowError, TypeError, ValueError, struct.error) as error:
        raise LaunchError(f"{name} has the type {kind}, and cannot be given {value!r}") from error
