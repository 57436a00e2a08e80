"""The two commands that are compared. Each takes its input and `-o FILE` after these words."""

from pathlib import Path

import cases
from benchmark_set import Suite

Command = tuple[str, ...]


def llc(suite: Suite) -> Command:
    return "llc-22", "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={suite.target}", "-filetype=obj"


def wavelift(program: str, suite: Suite) -> Command:
    return program, "compile", f"--target={suite.target}", "--jobs=1", *["--optimize"] * suite.is_unoptimized


def wavelifts_input(suite: Suite, case: Path) -> Path:
    return case / (cases.RAW_IR if suite.is_unoptimized else cases.IR)
