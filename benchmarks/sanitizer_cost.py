#!/usr/bin/env python3
"""Measures what the sanitizer's default checks cost on one launch.

It takes `run` and its arguments, so it can stand in for `wavelift`. It runs the launch on one thread with the checks
and without, and appends the least CPU seconds of each to the file that COST_LOG names. WAVELIFT names the command.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path

CHECKS = (
    "past-end,possible-past-end,unwritten-address,unwritten-index,unwritten-branch,unwritten-result,unwritten-copy,"
    "lds-race,divergent-barrier"
)
ROUNDS = 2


def cpu_seconds(command: list[str], inputs: dict[Path, bytes]) -> float:
    for path, contents in inputs.items():
        path.write_bytes(contents)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    arguments = sys.argv[2:]
    # The cycle model would hide the checks' share. The last run is the one that was asked for.
    plain = [word for before, word in zip(["", *arguments], arguments, strict=False) if "--stats" not in (before, word)]
    run = [os.environ.get("WAVELIFT", "wavelift"), "run", "--jobs", "1"]
    changed = [Path(word.removeprefix("inout:")) for word in arguments if word.startswith("inout:")]
    inputs = {path: path.read_bytes() for path in changed}
    commands = [[*run, *plain], [*run, "--allow", CHECKS, *plain]]
    rounds = [[cpu_seconds(command, inputs) for command in commands] for _ in range(ROUNDS)]
    with open(os.environ["COST_LOG"], "a") as log:
        print(
            *(f"{min(times):.4f}" for times in zip(*rounds, strict=True)), plain[plain.index("--kernel") + 1], file=log
        )
    cpu_seconds([*run, *arguments], inputs)


if __name__ == "__main__":
    main()
