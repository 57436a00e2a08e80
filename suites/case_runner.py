"""Runs the cases of a test program through `wavelift exec`, and goes on after one that faults, crashes or hangs."""

import argparse
import collections
import contextlib
import itertools
import json
import queue
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

Verdict = Literal["passed", "failed", "skipped"]
T = TypeVar("T")

# Linux limits an argument to 128 KiB, and the programs take their list of cases as one.
BATCH_CHARACTERS = 120_000


class Program(NamedTuple):
    """How to drive a test program. It must run cases in the order in which it lists them."""

    command: Callable[[Sequence[str]], list[str]]
    """The words that run these cases."""
    verdict: Callable[[str, str], Verdict | None]
    """Given a case and a line of output, how the case ended, if that line says so."""


class Outcome(NamedTuple):
    case: str
    verdict: Verdict
    seconds: float
    output: str

    def warnings(self) -> list[str]:
        return [line for line in self.output.splitlines() if line.startswith("warning: ")]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="gfx1100", help="the target ID (default: %(default)s)")
    parser.add_argument("--exec-flags", default="", help="more flags for wavelift exec")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for a case (default: %(default)s)")
    parser.add_argument("--log", type=Path, help="add each outcome to this file, and skip the cases that passed there")


def evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    """So many of the items, starting with the first, or all if there are no more."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


class Runner:
    """Runs cases with the options of `add_options`, and prints those that fail or warn."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.prefix = ["wavelift", "exec", "--device", options.device, *shlex.split(options.exec_flags), "--"]
        self.timeout: float = options.timeout
        self.log: Path | None = options.log
        lines = self.log.read_text().splitlines() if self.log and self.log.exists() else []
        logged = {outcome.case: outcome for outcome in (Outcome(**json.loads(line)) for line in lines)}
        self.passed_earlier = {case: outcome for case, outcome in logged.items() if outcome.verdict == "passed"}

    def output_of(self, command: Sequence[str]) -> str:
        ran = subprocess.run([*self.prefix, *command], capture_output=True, text=True, errors="replace", check=False)
        if ran.returncode:
            sys.exit(f"{ran.stderr}error: {shlex.join(command)} ended with status {ran.returncode}")
        return ran.stdout

    def run(self, program: Program, cases: Sequence[str]) -> list[Outcome]:
        """One outcome for each case."""
        outcomes = [self.passed_earlier[case] for case in cases if case in self.passed_earlier]
        left = [case for case in cases if case not in self.passed_earlier]
        while left:
            lengths = itertools.accumulate(len(case) + 1 for case in left)
            batch = [case for case, length in zip(left, lengths) if length <= BATCH_CHARACTERS]
            for outcome in self._run_until_failure(program, batch):
                outcomes.append(outcome)
                left.remove(outcome.case)
                if outcome.verdict == "failed" or outcome.warnings():
                    print(f"{outcome.verdict}: {outcome.case}\n{outcome.output}", flush=True)
                if self.log:
                    with self.log.open("a") as log:
                        print(json.dumps(outcome._asdict()), file=log)
        return outcomes

    def _run_until_failure(self, program: Program, cases: Sequence[str]) -> Iterator[Outcome]:
        """A fault leaves the device failed, so later cases need a new process."""
        # A crash would lose what is in the buffer of standard output.
        command = [*self.prefix, "stdbuf", "-oL", *program.command(cases)]
        with _started(command) as (process, lines):
            for index, case in enumerate(cases):
                start = time.monotonic()
                output: list[str] = []
                try:
                    verdicts = (program.verdict(case, line) for line in self._read(lines, output))
                    verdict = next(filter(None, verdicts), None)
                    # Leaks, and faults that the program did not notice, show only in the exit status.
                    if verdict is None or (verdict != "failed" and index == len(cases) - 1):
                        collections.deque(self._read(lines, output), maxlen=0)
                        if process.wait() or verdict is None:
                            verdict = "failed"
                            output.append(f"the program ended with status {process.returncode}\n")
                except queue.Empty:
                    verdict = "failed"
                    output.append(f"stopped after {self.timeout:g} seconds\n")
                yield Outcome(case, verdict, round(time.monotonic() - start, 3), "".join(output))
                if verdict == "failed":
                    return

    def _read(self, lines: queue.Queue[str], output: list[str]) -> Iterator[str]:
        """The lines that are left, which are also added to `output`. Raises `queue.Empty` when time is up."""
        deadline = time.monotonic() + self.timeout
        while line := lines.get(timeout=max(0, deadline - time.monotonic())):
            output.append(line)
            yield line
        lines.put("")


@contextlib.contextmanager
def _started(command: Sequence[str]) -> Iterator[tuple[subprocess.Popen[str], queue.Queue[str]]]:
    """A process, and the lines of both its outputs. An empty string follows the last."""
    lines: queue.Queue[str] = queue.Queue()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")

    def read() -> None:
        for line in process.stdout or ():
            lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    try:
        yield process, lines
    finally:
        process.terminate()
        process.wait()


def summarize(groups: dict[str, list[Outcome]], kind: str) -> int:
    """Prints the counts of each group and of all, and gives the exit status."""
    everything = [outcome for outcomes in groups.values() for outcome in outcomes]
    print(f"{'':40} {'passed':>7} {'failed':>7} {'skipped':>7} {'warned':>7} {'seconds':>8}")
    for name, outcomes in [*groups.items(), (f"all {len(groups)} {kind}", everything)]:
        counts = collections.Counter(outcome.verdict for outcome in outcomes)
        warned = sum(bool(outcome.warnings()) for outcome in outcomes)
        seconds = sum(outcome.seconds for outcome in outcomes)
        print(f"{name:40} {counts['passed']:7} {counts['failed']:7} {counts['skipped']:7} {warned:7} {seconds:8.1f}")
    verdicts = {outcome.verdict for outcome in everything}
    return 0 if "passed" in verdicts and "failed" not in verdicts else 1
