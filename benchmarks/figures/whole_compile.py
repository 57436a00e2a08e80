"""The CPU time of whole compiles in Triton and tinygrad, with their own LLVM and with wavelift."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version

import triton
from tinygrad.codegen import do_to_program

import suite_tinygrad
import suite_triton
import wavelift.triton
from wavelift.tinygrad import WaveliftCompiler

Build = Callable[[bool], None]
"""Compiles one kernel, with wavelift or without."""

TURNS = 2


@dataclass(frozen=True)
class Whole:
    front_end: str
    version: str
    target: str
    seconds: list[tuple[float, float]]
    """For each kernel, with LLVM and with wavelift."""

    @property
    def totals(self) -> tuple[float, float]:
        return sum(each[0] for each in self.seconds), sum(each[1] for each in self.seconds)

    @property
    def ratio(self) -> float:
        return self.totals[0] / self.totals[1]


def measure(targets: list[str]) -> list[Whole]:
    front_ends = {"Triton": triton_builds, "tinygrad": tinygrad_builds}
    return [
        Whole(name, version(name), target, [best_seconds(build) for build in builds(target)])
        for name, builds in front_ends.items()
        for target in targets
    ]


def triton_builds(target: str) -> list[Build]:
    def build(call: suite_triton.Call, uses_wavelift: bool) -> None:
        (wavelift.triton.enable if uses_wavelift else wavelift.triton.disable)()
        call.compile(target)

    triton.knobs.compilation.always_compile = True
    return [functools.partial(build, call) for call in suite_triton.calls().values()]


def tinygrad_builds(target: str) -> list[Build]:
    renderer = suite_tinygrad.renderer(target)
    compilers = {False: renderer.compiler, True: WaveliftCompiler(target)}

    def build(name: str, uses_wavelift: bool) -> None:
        renderer.compiler = compilers[uses_wavelift]
        renderer.compiler.cachekey = None
        do_to_program(kernels[name], renderer)

    kernels = suite_tinygrad.kernels()
    return [functools.partial(build, name) for name in kernels]


def best_seconds(build: Build) -> tuple[float, float]:
    """The two take turns, so that other load meets both, and only the first turn pays for start-up."""

    def seconds(uses_wavelift: bool) -> float:
        start = time.process_time()
        build(uses_wavelift)
        return time.process_time() - start

    turns = [(seconds(False), seconds(True)) for _ in range(TURNS)]
    return min(turn[0] for turn in turns), min(turn[1] for turn in turns)
