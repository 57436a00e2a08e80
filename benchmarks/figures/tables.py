"""The measurements as Markdown."""

import os
import platform
import re
import subprocess
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING

from compile_time import Timing
from quality import Quality

if TYPE_CHECKING:
    from whole_compile import Whole


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [heads, ["---"] * len(heads), *rows])


def span(values: Iterable[float], digits: int) -> str:
    ordered = sorted(values)
    low, high = (f"{value:.{digits}f}" for value in (ordered[0], ordered[-1]))
    return low if low == high else f"{low} to {high}"


def machine(program: str) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ours = subprocess.check_output([program, "--version"], text=True).strip()
    llvm = subprocess.check_output(["llvm-config-22", "--version"], text=True).strip()
    processor = models[0] if models else platform.machine()
    return f"The figures are for {ours} and LLVM {llvm}, on {os.cpu_count()} cores ({processor})."


def compile_times(timings: list[Timing]) -> str:
    heads = ["suite", "processor", "kernels", "`llc`", "wavelift", "times as fast", "with start-up", "peak MiB"]
    rows = [
        [
            each.suite.name,
            each.suite.target,
            len(each.suite.cases),
            f"{each.llc.net_seconds * 1000:,.0f} ms",
            f"{each.wavelift.net_seconds * 1000:,.1f} ms",
            f"{each.ratio:.0f}",
            f"{each.llc.seconds / each.wavelift.seconds:.0f}",
            f"{each.llc.mebibytes:.0f} and {each.wavelift.mebibytes:.0f}",
        ]
        for each in timings
    ]
    return table(heads, rows)


def code_quality(qualities: list[Quality]) -> str:
    def row(quality: Quality) -> list[str]:
        means = [f"{geometric_mean(ratios.values()):.2f}" for ratios in quality.ratios.values()]
        worst, case = max((ratio, case) for case, ratio in quality.ratios["cycles"].items())
        return [quality.suite.name, quality.suite.target, *means, f"{worst:.2f}, {case}"]

    return table(["suite", "processor", *qualities[0].ratios, "worst cycles"], map(row, qualities))


def whole_compiles(wholes: list["Whole"]) -> str:
    rows = [
        [
            f"{each.front_end} {each.version}",
            each.target,
            *(f"{seconds * 1000:,.0f} ms" for seconds in each.totals),
            f"{each.ratio:.2f}",
            span((before / after for before, after in each.seconds), 2),
        ]
        for each in wholes
    ]
    return table(["front end", "processor", "with LLVM", "with wavelift", "times as fast", "by kernel"], rows)


def headline(timings: list[Timing], qualities: list[Quality], wholes: list["Whole"]) -> str:
    """The README's item. `timings` are those of the chart."""
    executed = [geometric_mean(each.ratios["executed"].values()) for each in qualities if not each.suite.is_unoptimized]
    text = (
        f"The back end is {span((each.ratio for each in timings), 0)} times as fast as `llc -O3`, for code that "
        f"executes {span(executed, 2)} times as many instructions. A whole Triton compile, whose other stages stay as "
        f"they are, is {span((each.ratio for each in wholes if each.front_end == 'Triton'), 1)} times as fast."
    )
    return "\n  ".join(textwrap.wrap(text, 100))
