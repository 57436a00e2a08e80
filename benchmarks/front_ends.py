#!/usr/bin/env python3
"""Times whole compiles in Triton and tinygrad, with LLVM and with wavelift, in CPU time.

Needs the Python package as an optimized build, Triton, tinygrad, and for tinygrad libLLVM 18 or later in LLVM_PATH.
"""

import argparse
import functools
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

# A name, and a function that compiles with wavelift or without.
Workload: TypeAlias = tuple[str, Callable[[bool], object]]

TRITON_KERNELS = {
    "softmax": {"BLOCK": 1024},
    "matmul": {"TILE": 128, "STEP": 32},
    "attention": {"TILE": 64, "WIDTH": 64},
}


def triton_workloads(arch: str) -> Iterator[Workload]:
    import triton

    import wavelift.triton

    kernels = importlib.import_module("triton_kernels")
    triton.knobs.compilation.always_compile = True

    def build(name: str, uses_wavelift: bool) -> None:
        (wavelift.triton.enable if uses_wavelift else wavelift.triton.disable)()
        kernels.build(getattr(kernels, name), arch, TRITON_KERNELS[name])

    for name in TRITON_KERNELS:
        yield f"Triton {triton.__version__} {name}", functools.partial(build, name)


def tinygrad_workloads(arch: str) -> Iterator[Workload]:
    os.environ["DEV"] = "PYTHON"  # Otherwise tinygrad looks for a GPU.
    from tinygrad.codegen import do_to_program
    from tinygrad.tensor import Tensor
    from tinygrad.uop import Ops

    from wavelift.tinygrad import WaveliftCompiler

    model = importlib.import_module("tinygrad_model")
    device = model.emulated_device(arch)
    result = model.classify(*(Tensor(array, device=device.device) for array in model.parameters()))
    kernels = [call.src[0] for call in result.schedule_linear().src if call.src[0].op is Ops.SINK]
    compilers = {False: device.renderer.compiler, True: WaveliftCompiler(arch)}

    def build(uses_wavelift: bool) -> None:
        device.renderer.compiler = compilers[uses_wavelift]
        device.renderer.compiler.cachekey = None
        for kernel in kernels:
            do_to_program(kernel, device.renderer)

    yield f"tinygrad {version('tinygrad')}, {len(kernels)} kernels", build


def milliseconds(build: Callable[[bool], object], uses_wavelift: bool) -> float:
    start = time.process_time()
    build(uses_wavelift)
    return (time.process_time() - start) * 1000


def main() -> None:
    front_ends = {"triton": triton_workloads, "tinygrad": tinygrad_workloads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("front_end", choices=front_ends)
    parser.add_argument("--targets", nargs="+", default=["gfx942", "gfx1100"], metavar="PROCESSOR")
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    sys.path.append(str(Path(__file__).parent.parent / "bindings/python/tests"))

    print("| workload | processor | with LLVM | with wavelift | ratio |\n| --- | --- | --- | --- | --- |")
    for arch in args.targets:
        for name, build in front_ends[args.front_end](arch):
            # The two take turns, so that other load meets both. The first turn pays for start-up and is left out.
            turns = [(milliseconds(build, False), milliseconds(build, True)) for _ in range(1 + args.runs)][1:]
            before, after = map(statistics.median, zip(*turns))
            print(f"| {name} | {arch} | {before:.0f} ms | {after:.0f} ms | {before / after:.2f} |", flush=True)


if __name__ == "__main__":
    main()
