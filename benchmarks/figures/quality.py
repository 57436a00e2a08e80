"""What each compiler's code for a kernel costs, by its listing, its metadata and a run in the emulator."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cases
import compilers
from benchmark_set import Suite
from compilers import Command

SCRATCH_ALLOWANCE = 256
"""Added to each side's bytes, so that there is a ratio where one has none."""
TOLERANCE = 0.01
"""Of a buffer's largest value. Each compiler may contract and approximate where the IR lets it."""


class BadCase(Exception):
    """A kernel did not compile or run, or the two compilers' code did not do the same work."""


@dataclass(frozen=True)
class Code:
    costs: dict[str, float]
    """Less is better."""
    buffers: dict[str, cases.Array]
    """As the kernel left them."""


@dataclass(frozen=True)
class Quality:
    suite: Suite
    ratios: dict[str, dict[str, float]]
    """wavelift's over llc's, by cost and then by case."""


def measure(program: str, suite: Suite) -> Quality:
    def compare(case: Path) -> dict[str, float]:
        theirs = examine(program, compilers.llc(suite), case / cases.IR, is_llvms=True)
        ours = examine(program, compilers.wavelift(program, suite), compilers.wavelifts_input(suite, case))
        for name, expected in theirs.buffers.items():
            if not agree(ours.buffers[name], expected):
                raise BadCase(f"{case}: wavelift's code and llc's leave different values in {name}")
        return {name: cost / theirs.costs[name] for name, cost in ours.costs.items()}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        by_case = list(pool.map(compare, suite.cases))
    named = list(zip((case.name for case in suite.cases), by_case, strict=True))
    return Quality(suite, {cost: {case: ratios[cost] for case, ratios in named} for cost in by_case[0]})


def agree(ours: cases.Array, theirs: cases.Array) -> bool:
    if theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    return np.allclose(ours, theirs, rtol=0, atol=TOLERANCE * largest, equal_nan=True)


@functools.cache
def examine(program: str, compiler: Command, source: Path, is_llvms: bool = False) -> Code:
    launch = cases.load(source.parent)
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: str) -> str:
            ran = subprocess.run(command, cwd=folder, text=True, capture_output=True, check=False)
            if ran.returncode:
                raise BadCase(f"{source}: {shlex.join(command)} failed:\n{ran.stderr}")
            return ran.stdout

        run(*compiler, str(source), "-o", "k.o" if is_llvms else "k.hsaco")
        if is_llvms:
            run("ld.lld-22", "-shared", "k.o", "-o", "k.hsaco")
        buffers = [Path(shutil.copy(path, folder)) for path in source.parent.glob("*.npy")]
        options = {
            "kernel": launch.kernel,
            "grid": ",".join(map(str, launch.grid)),
            "workgroup": ",".join(map(str, launch.workgroup)),
            "dynamic-lds": launch.dynamic_lds,
            "jobs": 1,
            "stats": "-",
        }
        # LLVM 22's code breaks some of the emulator's milder rules, and wavelift's may not.
        flags = [f"--{name}={value}" for name, value in options.items()] + ([] if is_llvms else ["--strict"])
        stats = json.loads(run(program, "run", "k.hsaco", *flags, *launch.arguments))
        [kernel] = json.loads(run(program, "inspect", "--json", "k.hsaco"))["code_objects"][0]["kernels"]
        listing = run("llvm-objdump-22", "--syms", f"--disassemble-symbols={launch.kernel}", "k.hsaco")
        [(start, size)] = re.findall(rf"^(\w+) .* F \.text\s+(\w+) .*\b{launch.kernel}$", listing, re.MULTILINE)
        addresses = [int(address, 16) for address in re.findall(r"// ([0-9A-F]+):", listing)]
        costs = {
            "instructions": sum(address < int(start, 16) + int(size, 16) for address in addresses),
            "executed": stats["instructions"],
            "cycles": stats["cycles"],
            "VGPRs": kernel["vgpr_count"],
            "SGPRs": kernel["sgpr_count"],
            "1 / occupancy": 1 / kernel["occupancy"]["waves"],
            "scratch": kernel["private_segment_fixed_size"] + SCRATCH_ALLOWANCE,
            "bytes": int(size, 16),
        }
        return Code(costs, {path.name: np.load(path) for path in buffers})
