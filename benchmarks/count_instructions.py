#!/usr/bin/env python3
"""Holds compile speed to a budget of host instructions, which unlike time does not depend on the machine's load.

It counts with callgrind what a release build executes on each case, less what it does on an empty module, and fails if a
count is too far from `instruction_budget.json` either way, so that a gain is recorded too. It needs valgrind and clang-22.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUDGET = HERE / "instruction_budget.json"
# Releases of Rust and of the C library, and the string functions that a host selects, move the counts a little.
TOLERANCE = 0.05
UNOPTIMIZED = ["-O3", "-Xclang", "-disable-llvm-passes"]

# For each case: the processor, clang's flags for the benchmark's HIP kernels, and wavelift's flags.
CASES: dict[str, tuple[str, list[str], list[str]]] = {
    "text-gfx942": ("gfx942", ["-O3", "-S"], []),
    "bitcode-gfx1100": ("gfx1100", ["-O3", "-c"], []),
    "debug-info-gfx1201": ("gfx1201", ["-O3", "-g", "-S"], []),
    "optimize-gfx942": ("gfx942", [*UNOPTIMIZED, "-S"], ["--optimize"]),
}


def make_ir(target: str, flags: list[str]) -> bytes:
    clang = ["clang-22", "-x", "hip", f"--offload-arch={target}", "--offload-device-only", "-nogpuinc", "-nogpulib"]
    command = [*clang, *flags, "-fdebug-compilation-dir=.", "-emit-llvm", "kernels.hip", "-o", "-"]
    return subprocess.check_output(command, cwd=HERE / "figures")


def count(wavelift: Path, ir: bytes, target: str, flags: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_bytes(ir)
        compile_it = [str(wavelift), "compile", "input", "--target", target, "--jobs", "1", *flags, "-o", "output"]
        callgrind = ["valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=counts"]
        subprocess.run([*callgrind, *compile_it], cwd=folder, check=True)
        [total] = re.findall(r"^totals: (\d+)", Path(folder, "counts").read_text(), re.MULTILINE)
        return int(total)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wavelift", type=Path, default=HERE.parent / "target/release/wavelift", help="the program")
    parser.add_argument("--write", action="store_true", help="make the counts the budget")
    arguments = parser.parse_args()
    wavelift = arguments.wavelift.resolve()

    start_up = count(wavelift, b'target triple = "amdgcn-amd-amdhsa"\n', "gfx942", [])
    counts = {
        name: count(wavelift, make_ir(target, clang_flags), target, flags) - start_up
        for name, (target, clang_flags, flags) in CASES.items()
    }
    counts["start-up"] = start_up
    if arguments.write:
        BUDGET.write_text(json.dumps(counts, indent=2) + "\n")
    budget: dict[str, int] = json.loads(BUDGET.read_text())
    changes = {name: counts[name] / budget[name] - 1 for name in counts}
    for name, change in changes.items():
        print(f"{name:20} {counts[name]:12,} instructions, {change:+.1%}")
    # Start-up is mostly the dynamic linker's, and grows with the environment.
    if beyond := [name for name in CASES if abs(changes[name]) > TOLERANCE]:
        print(f"error: over {TOLERANCE:.0%} from the budget: {', '.join(beyond)}", file=sys.stderr)
        print("If that is meant, record it with --write.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
