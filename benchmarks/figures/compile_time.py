"""The CPU time and the memory of the two back ends, as commands."""

import functools
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cases
import compilers
from benchmark_set import Suite
from compilers import Command


@dataclass(frozen=True)
class Cost:
    seconds: float
    """Summed over the files."""
    net_seconds: float
    """The same without start-up."""
    mebibytes: float
    """The peak resident set on the largest file."""


@dataclass(frozen=True)
class Timing:
    suite: Suite
    llc: Cost
    wavelift: Cost

    @property
    def ratio(self) -> float:
        return self.llc.net_seconds / self.wavelift.net_seconds


def measure(program: str, suite: Suite) -> Timing:
    theirs = tuple(case / cases.IR for case in suite.cases)
    ours = tuple(compilers.wavelifts_input(suite, case) for case in suite.cases)
    return Timing(suite, cost(compilers.llc(suite), theirs, 2), cost(compilers.wavelift(program, suite), ours, 7))


@functools.cache
def cost(command: Command, sources: tuple[Path, ...], runs: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command, empty = (*command, "-o", f"{folder}/out"), Path(folder, "empty.ll")
        empty.write_text('target triple = "amdgcn-amd-amdhsa"\n')
        total = start_up = 0.0
        for source in sources:
            # The two take turns, so that both meet the machine in the same state.
            turns = [(cpu_seconds(command, source), cpu_seconds(command, empty)) for _ in range(runs)]
            total += min(turn[0] for turn in turns)
            start_up += min(turn[1] for turn in turns)
        return Cost(total, total - start_up, peak_mebibytes(command, max(sources, key=os.path.getsize)))


def cpu_seconds(command: Command, source: Path) -> float:
    words = [*command, str(source)]
    _, status, usage = os.wait4(os.posix_spawnp(words[0], words, os.environ), 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words)
    return usage.ru_utime + usage.ru_stime


def peak_mebibytes(command: Command, source: Path) -> float:
    """Through GNU time, since a process that Python starts would count Python's own memory."""
    timed = subprocess.run(["time", "--format=%M", *command, source], check=True, stderr=subprocess.PIPE)
    return int(timed.stderr.split()[-1]) / 1024
