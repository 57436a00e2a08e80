#!/usr/bin/env python3
"""Runs a sample of hipCUB's tests as Debian built them. Their kernels are rocPRIM's.

From each program, cases are taken at even steps of its own list. Needs wavelift on PATH, and 2 GB in FOLDER.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from case_runner import Outcome, Program, Runner, Verdict, add_options, evenly_spaced, summarize

# The programs for threads, warps and blocks. Most of those for the whole device take millions of elements in each case.
PROGRAMS = r"(block|warp|thread|util)_.*|thread|grid|iterators|caching_device_allocator"
VERDICTS: dict[str, Verdict] = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def listed_cases(listing: str) -> list[str]:
    """GoogleTest prints each suite's name, and its cases indented below it."""
    cases, suite = [], ""
    for line in filter(str.strip, listing.splitlines()):
        if line.startswith("  "):
            cases.append(suite + line.split()[0])
        else:
            suite = line.split()[0]
    return [case for case in cases if "DISABLED_" not in case]


def verdict(case: str, line: str) -> Verdict | None:
    found = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(case)}[ ,]", line)
    return VERDICTS[found[1]] if found else None


def run_program(runner: Runner, words: list[str], count: int) -> list[Outcome]:
    cases = evenly_spaced(listed_cases(runner.output_of([*words, "--gtest_list_tests"])), count)
    return runner.run(Program(lambda cases: [*words, f"--gtest_filter={':'.join(cases)}"], verdict), cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--cases", type=int, default=3, help="how many of each program (default: %(default)s)")
    parser.add_argument("--programs", type=re.compile, default=PROGRAMS, help="a pattern (default: %(default)s)")
    parser.add_argument("folder", type=Path, help="where the packages are unpacked")
    options = parser.parse_args()
    subprocess.run([Path(__file__).with_name("unpack-hip"), options.folder, "libhipcub-tests"], check=True)

    runner, outcomes = Runner(options), {}
    for path in sorted(options.folder.glob("usr/libexec/rocm/libhipcub-tests/test_hipcub_*")):
        name = path.name.removeprefix("test_hipcub_")
        if options.programs.fullmatch(name):
            outcomes[name] = run_program(runner, [str(options.folder / "run"), str(path)], options.cases)
    return summarize(outcomes, "programs")


if __name__ == "__main__":
    sys.exit(main())
