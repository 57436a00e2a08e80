#!/usr/bin/env python3
"""Compiles files with wavelift and with llc-22, as commands, and compares their CPU time and peak memory.

usage: benchmarks/beside_llc.py WAVELIFT TARGET NAME=PATTERN... [--chart FILE.svg] [--no-llc]

Each NAME=PATTERN is a group of files of LLVM IR. Times are the best of a few runs on one thread, less the time for an
empty module, and summed over the group. Memory is the largest resident set in the group, whole and above that for an
empty module. It needs GNU time, since a process that Python starts would count Python's own memory.
"""

import argparse
import glob
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape


@dataclass(frozen=True)
class Cost:
    seconds: float
    kibibytes: int


@dataclass(frozen=True)
class Compiler:
    command: list[str]
    runs: int

    def seconds(self, source: str) -> float:
        usage = os.wait4(os.posix_spawnp(self.command[0], [*self.command, source], os.environ), 0)[2]
        return usage.ru_utime + usage.ru_stime

    def net_seconds(self, source: str, empty: str) -> float:
        """The two take turns, so that both meet the machine in the same state."""
        turns = [(self.seconds(source), self.seconds(empty)) for _ in range(self.runs)]
        return min(turn[0] for turn in turns) - min(turn[1] for turn in turns)

    def kibibytes(self, source: str) -> int:
        timed = subprocess.run(["time", "--format=%M", *self.command, source], check=True, stderr=subprocess.PIPE)
        return int(timed.stderr.split()[-1])

    def cost(self, sources: list[str], empty: str) -> Cost:
        memory = max(map(self.kibibytes, sources))
        return Cost(sum(self.net_seconds(source, empty) for source in sources), memory)


def chart(target: str, groups: dict[str, list[Cost]]) -> str:
    """Two bars for each group, with llc's as the full width."""
    left, width, step = 90, 440, 52
    height = 40 + step * len(groups)
    shapes = [f'<rect width="100%" height="100%" fill="white"/><text x="8" y="20">CPU time for {escape(target)}</text>']
    for index, (name, (ours, llvms)) in enumerate(groups.items()):
        top, ratio = 36 + step * index, llvms.seconds / ours.seconds
        shapes.append(f'<text x="8" y="{top + 24}">{escape(name)}</text>')
        bars = [
            (top, width, "#999", f"llc {llvms.seconds:.2f} s"),
            (top + 20, width / ratio, "#b22", f"wavelift {ours.seconds:.3f} s, {ratio:.0f} times faster"),
        ]
        for y, length, colour, label in bars:
            shapes.append(f'<rect x="{left}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>')
            shapes.append(f'<text x="{left + length + 6:.1f}" y="{y + 14}">{label}</text>')
    size = f'width="640" height="{height}" font-family="sans-serif" font-size="14"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("wavelift")
    parser.add_argument("target")
    parser.add_argument("groups", nargs="+")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--chart", type=Path)
    choice.add_argument("--no-llc", action="store_true")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        empty, output = os.path.join(folder, "empty.ll"), ["-o", os.path.join(folder, "out")]
        Path(empty).write_text('target triple = "amdgcn-amd-amdhsa"\n')
        compilers = {"wavelift": Compiler([args.wavelift, "compile", "--target", args.target, "--jobs=1", *output], 5)}
        if not args.no_llc:
            llc = ["llc-22", "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={args.target}", "-filetype=obj", *output]
            compilers["llc"] = Compiler(llc, 2)
        idle = {name: compiler.kibibytes(empty) for name, compiler in compilers.items()}
        groups: dict[str, list[Cost]] = {}
        for group, _, pattern in (text.partition("=") for text in args.groups):
            if not (sources := sorted(glob.glob(pattern))):
                parser.error(f"{group} matches no file")
            groups[group] = [compiler.cost(sources, empty) for compiler in compilers.values()]
            for name, cost in zip(compilers, groups[group], strict=True):
                whole, added = cost.kibibytes / 1024, (cost.kibibytes - idle[name]) / 1024
                print(f"{group:30} {name:9}{1000 * cost.seconds:10.1f} ms {whole:7.1f} MiB, {added:6.1f} above idle")
    if args.chart:
        args.chart.write_text(chart(args.target, groups))


if __name__ == "__main__":
    main()
