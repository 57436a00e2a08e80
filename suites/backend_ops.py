#!/usr/bin/env python3
"""Runs a sample of the cases of llama.cpp's test-backend-ops, which compares each with its CPU back end.

Of each operation's n cases that the back end supports, the smaller half are candidates, and 4 * sqrt(n) of those are
taken at even steps. A case's size is the product of the dimensions among its parameters, divided by its strides.
"""

import argparse
import collections
import csv
import math
import os
import re
import sys
from collections.abc import Sequence
from fractions import Fraction

from case_runner import Program, Runner, Verdict, add_options, evenly_spaced, summarize

BACKEND = ["-b", "ROCm0"]
PARAMETER = re.compile(r"(\w+)=(\[[\d,]+\]|\d+(?=,|$))")
# Whole numbers that say nothing of the amount of work: orders, padding, offsets and modes.
NO_DIMENSION = re.compile(r"per.*|[pd]\d|pad.*|dilation.*|.*offs.*|[km]_v|v|dim|mode|n_ctx|n_dims")
STRIDE = re.compile(r"s\d|stride\d?")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def size(case: str) -> Fraction:
    product = Fraction(1)
    for name, value in PARAMETER.findall(case[:-1]):
        factor = math.prod(max(1, int(number)) for number in re.findall(r"\d+", value))
        if STRIDE.fullmatch(name):
            product /= factor
        elif not NO_DIMENSION.fullmatch(name):
            product *= factor
    return product


def sample(cases: Sequence[str], density: float) -> list[str]:
    smaller = set(sorted(cases, key=size)[: math.ceil(len(cases) / 2)])
    return evenly_spaced([case for case in cases if case in smaller], math.ceil(density * math.sqrt(len(cases))))


def verdict(case: str, line: str) -> Verdict | None:
    _, found, result = COLOUR.sub("", line).partition(f"{case}: ")
    if not found:
        return None
    return "passed" if result.strip() == "OK" else "skipped" if result.startswith("not supported") else "failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--density", type=float, default=4, help="the factor before the root (default: %(default)s)")
    parser.add_argument("--only", type=re.compile, default="", help="run the sampled cases that match this pattern")
    parser.add_argument("program", nargs="+", help="the words that start test-backend-ops")
    options = parser.parse_args()
    runner = Runner(options)
    # After a fault, ggml would start a debugger.
    os.environ["GGML_NO_BACKTRACE"] = "1"

    listing = runner.output_of([*options.program, "support", *BACKEND, "--output", "csv"])
    rows = list(csv.DictReader(line for line in listing.splitlines() if line.startswith('"')))
    # A few cases are listed twice. Both copies run, and count as one.
    supported = dict.fromkeys(f"{row['op_name']}({row['op_params']})" for row in rows if row["supported"] == "1")
    operations = collections.defaultdict(list)
    for case in supported:
        operations[case.partition("(")[0]].append(case)
    chosen = {case for cases in operations.values() for case in sample(cases, options.density)}
    cases = [case for case in supported if case in chosen and options.only.search(case)]
    print(f"{len(rows)} cases, {len(supported)} supported on {options.device}, {len(cases)} to run", flush=True)

    program = Program(lambda cases: [*options.program, "test", *BACKEND, "-o", ",".join(cases)], verdict)
    outcomes = collections.defaultdict(list)
    for outcome in runner.run(program, cases):
        outcomes[outcome.case.partition("(")[0]].append(outcome)
    return summarize(dict(sorted(outcomes.items())), "operations")


if __name__ == "__main__":
    sys.exit(main())
