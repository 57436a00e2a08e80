"""Triton's suite: the kernels of a transformer, and a few others. `suite_triton.py TARGET FOLDER` stores it."""

import importlib
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import cases
from places import PYTHON_TESTS

sys.path.append(str(PYTHON_TESTS))
kernels = importlib.import_module("triton_kernels")

TYPES = {"float16": "fp16", "float32": "fp32", "int8": "i8", "int32": "i32"}


@dataclass(frozen=True)
class Call:
    function: Any
    programs: tuple[int, int]
    arguments: list[Any]
    constants: dict[str, int]
    options: dict[str, int] = field(default_factory=dict)

    def compile(self, target: str) -> Any:
        types = ["*" * isinstance(each, np.ndarray) + TYPES[each.dtype.name] for each in self.arguments]
        return kernels.build(self.function, target, self.constants, types, enable_fp_fusion=True, **self.options)


def calls() -> dict[str, Call]:
    data, i32, f32 = cases.Data(), np.int32, np.float32
    floats = data.floats

    def halves(*shape: int) -> cases.Array:
        return floats(*shape, dtype=np.float16)

    def product(tile: int, step: int, **options: int) -> Call:
        arguments = [floats(128, 128), halves(128, 192), halves(192, 128), i32(128), i32(128), i32(192)]
        return Call(kernels.matmul, (128 // tile, 128 // tile), arguments, {"TILE": tile, "STEP": step}, options)

    def attention(tile: int, width: int, **options: int) -> Call:
        arguments = [floats(128, width), *(halves(128, width) for _ in "qkv"), f32(width**-0.5)]
        return Call(kernels.attention, (128 // tile, 1), arguments, {"TILE": tile, "WIDTH": width}, options)

    def by_rows(function: Any, *arguments: Any) -> Call:
        return Call(function, (4, 1), [*arguments, i32(1000)], {"BLOCK": 1024})

    return {
        "softmax": by_rows(kernels.softmax, floats(4, 1000), floats(4, 1000)),
        "layer-norm": by_rows(kernels.layer_norm, halves(4, 1000), halves(4, 1000), halves(1000), halves(1000)),
        "swiglu": by_rows(kernels.swiglu, halves(4, 1000), halves(4, 1000), halves(4, 1000)),
        "dropout": by_rows(kernels.dropout, floats(4, 1000), floats(4, 1000), i32(7)),
        "running-sum": by_rows(kernels.running_sum, floats(4, 1000), floats(4, 1000)),
        "quantize": by_rows(kernels.quantize, np.zeros((4, 1000), np.int8), floats(4), floats(4, 1000)),
        "cross-entropy": by_rows(kernels.cross_entropy, floats(4), floats(4, 1000), data.integers(1000, 4)),
        "count": by_rows(kernels.count, np.zeros(64, np.int32), data.integers(64, 4, 1000)),
        "matmul-32": product(32, 32),
        "matmul-128": product(128, 32, num_warps=8),
        "attention-32": attention(32, 32, num_warps=2),
        "attention-64": attention(64, 64),
    }


def store(target: str, folder: Path) -> None:
    for name, call in calls().items():
        kernel = call.compile(target)
        workgroup = [kernel.metadata.num_warps * kernel.metadata.warp_size, 1]
        # Triton appends pointers to two kinds of scratch memory, which these kernels do not use.
        arguments = [*call.arguments, None, None]
        cases.store(folder / name, kernel.name, call.programs, workgroup, arguments, kernel.metadata.shared)
        (folder / name / cases.IR).write_text(kernel.asm["llir"])


if __name__ == "__main__":
    store(sys.argv[1], Path(sys.argv[2]))
