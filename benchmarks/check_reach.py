#!/usr/bin/env python3
"""Measures how many deleted waits and `s_nop`s, or barriers, the emulator's checks notice.

It stands in for `wavelift run`: `check_reach.py run FILE ...` takes the same arguments. Before the real run it
disassembles FILE, deletes a sample of the kernel's waits one at a time, runs each mutant with `--strict`, and appends a
line for each to the log. `check_reach.py summary` prints the log as a table.

Environment: WAVELIFT (default: wavelift), REACH_LOG (default: reach.tsv), REACH_SAMPLE (mutants a launch, default: 8),
REACH_BARRIERS (if it is set, `s_barrier` is deleted instead).
"""

import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

WAVELIFT = os.environ.get("WAVELIFT", "wavelift")
LOG = Path(os.environ.get("REACH_LOG", "reach.tsv"))
SAMPLE = int(os.environ.get("REACH_SAMPLE", "8"))
KINDS = {
    "s_nop": r"s_nop\b",
    "dependency wait": r"s_waitcnt_depctr|s_wait_alu",
    "store wait": r"s_waitcnt_vscnt|s_wait_storecnt",
    "load wait": r"s_waitcnt\b|s_wait_",
}
if os.environ.get("REACH_BARRIERS"):
    KINDS = {"barrier": r"s_barrier\b"}
OUTCOMES = ["not executed", "caught", "caught by --races", "missed"]


def kind_of(line: str) -> str | None:
    return next((kind for kind, pattern in KINDS.items() if re.match(pattern, line.strip())), None)


def waits_in(lines: list[str], kernel: str) -> list[int]:
    """The lines of the kernel's own waits, without the padding after its last instruction."""
    start = next(at for at, line in enumerate(lines) if line.startswith((f"{kernel}:", f'"{kernel}":')))
    end = next((at for at in range(start + 1, len(lines)) if re.match(r'[\w"].*:', lines[at])), len(lines))
    last = max((at for at in range(start, end) if re.match(r"\s*s_(endpgm|branch|setpc)", lines[at])), default=end)
    return [at for at in range(start, last) if kind_of(lines[at])]


def measure(code_object: str, arguments: list[str], scratch: Path) -> None:
    kernel = arguments[arguments.index("--kernel") + 1]
    listing = subprocess.run([WAVELIFT, "disasm", code_object], capture_output=True, text=True, check=True).stdout
    lines = listing.splitlines()
    # Mutants must leave the buffers' files alone.
    arguments = [re.sub(r"^inout:", "in:", re.sub(r"^out:.*:", f"out:{os.devnull}:", word)) for word in arguments]

    def run(at: int, replacement: str, *flags: str) -> subprocess.CompletedProcess[str]:
        mutant = scratch / "mutant.hsaco"
        (scratch / "mutant.s").write_text("\n".join([*lines[:at], replacement, *lines[at + 1 :]]))
        subprocess.run([WAVELIFT, "asm", scratch / "mutant.s", "-o", mutant], check=True)
        command = [WAVELIFT, "run", str(mutant), *flags, *arguments]
        return subprocess.run(command, check=False, capture_output=True, text=True, errors="replace")

    def strictly(*flags: str) -> list[str] | None:
        """Options that deny all but the checks that the kernel breaks as it is. There are none if it faults."""
        original = run(0, lines[0], *flags)
        broken = set(re.findall(r"^warning: .* \[([\w-]+)\]$", original.stderr, re.MULTILINE))
        return None if original.returncode else [*flags, "--strict", *(f"--allow={check}" for check in broken)]

    waits = waits_in(lines, kernel)
    if not waits or not (strict := strictly()):
        return
    target = re.findall(r"amdhsa--(gfx[\w-]+)", listing)[0]
    for at in random.Random(listing).sample(waits, min(SAMPLE, len(waits))):
        if run(at, "", *strict).returncode:
            outcome = "caught"
        elif not run(at, "s_trap 2").returncode:
            outcome = "not executed"
        elif (racing := strictly("--races")) and run(at, "", *racing).returncode:
            outcome = "caught by --races"
        else:
            outcome = "missed"
        context = " | ".join(" ".join(line.split("//")[0].split()) for line in lines[at - 2 : at + 4])
        with LOG.open("a") as log:
            print(target, kind_of(lines[at]), outcome, code_object, kernel, context, sep="\t", file=log)


def summarize() -> None:
    rows: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for line in LOG.read_text().splitlines():
        target, kind, outcome, *_ = line.split("\t")
        rows[target, kind][outcome] += 1
        rows["total", "all"][outcome] += 1
    print("| processor | deleted | " + " | ".join(OUTCOMES) + " | caught, of those executed |")
    print("| --- " * (len(OUTCOMES) + 3) + "|")
    for (target, kind), counts in sorted(rows.items()):
        executed = counts.total() - counts["not executed"]
        share = f"{1 - counts['missed'] / executed:.0%}" if executed else "-"
        print(f"| {target} | {kind} | " + " | ".join(str(counts[outcome]) for outcome in OUTCOMES) + f" | {share} |")


def main() -> int:
    match sys.argv[1:]:
        case ["summary"]:
            summarize()
            return 0
        case ["run", code_object, *arguments] if "--kernel" in arguments:
            with tempfile.TemporaryDirectory() as scratch:
                measure(code_object, arguments, Path(scratch))
            return subprocess.run([WAVELIFT, *sys.argv[1:]], check=False).returncode
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
