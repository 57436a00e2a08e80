"""The HIP suite: `kernels.hip` through clang, a module for each kernel. `suite_hip.py TARGET FOLDER` stores it."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

import cases

BLOCKS, THREADS = 4, 256
ITEMS = BLOCKS * THREADS


def arguments() -> dict[str, list[Any]]:
    data, i32, f32 = cases.Data(), np.int32, np.float32
    floats, positive, integers = data.floats, data.positive, data.integers
    starts = np.cumsum(integers(12, ITEMS + 1), dtype=np.int32)
    sparse = [starts, integers(ITEMS, starts[-1]), floats(starts[-1], dtype=np.float64)]
    wide = integers(4000, ITEMS, dtype=np.int64)
    return {
        "saxpy": [floats(1000), floats(1000), f32(2), i32(1000)],
        "reduce": [floats(BLOCKS), floats(BLOCKS, 2000), i32(2000)],
        "scan": [integers(100, ITEMS)],
        "matmul": [floats(128, 128), floats(128, 128), floats(128, 128), i32(128)],
        "transpose": [floats(64, 64), floats(64, 64), i32(64)],
        "histogram": [np.zeros(256, np.int32), integers(256, BLOCKS, 2000, dtype=np.uint8), i32(2000)],
        "blur": [floats(32, 32), floats(32, 32), positive(5, 5), i32(32), i32(32)],
        "gravity": [floats(ITEMS, 4), positive(ITEMS, 4), i32(64)],
        "sparse_product": [np.zeros(ITEMS), *sparse, floats(ITEMS, dtype=np.float64)],
        "bitonic_sort": [integers(1 << 30, ITEMS)],
        "mandelbrot": [np.zeros(ITEMS, np.int32), i32(32), i32(40)],
        "search": [np.zeros(ITEMS, np.int32), np.unique(wide)[::2].copy(), wide, i32(400)],
        "option_prices": [floats(ITEMS), positive(ITEMS), positive(ITEMS), positive(ITEMS), f32(0.02), f32(0.3)],
        "chacha20": [integers(1 << 32, ITEMS, 16, dtype=np.uint32)],
        "edit_distance": [integers(1, ITEMS), *(integers(4, n, 12, dtype=np.int8) for n in (ITEMS, 1)), i32(12)],
        "modular_power": [integers(1 << 62, ITEMS, dtype=np.uint64), np.uint32(1000), np.uint64(4294967291)],
    }


def store(target: str, folder: Path) -> None:
    clang = ["clang-22", "-x", "hip", f"--offload-arch={target}", "--offload-device-only", "-nogpuinc", "-nogpulib"]
    source = str(Path(__file__).with_name("kernels.hip"))
    module = subprocess.check_output([*clang, "-O3", "-emit-llvm", "-S", source, "-o", "-"])
    for kernel, values in arguments().items():
        cases.store(folder / kernel, kernel, [BLOCKS], [THREADS], values)
        alone = ["opt-22", "-S", "-passes=internalize,globaldce", f"-internalize-public-api-list={kernel}"]
        subprocess.run([*alone, "-o", folder / kernel / cases.IR], input=module, check=True)


if __name__ == "__main__":
    store(sys.argv[1], Path(sys.argv[2]))
