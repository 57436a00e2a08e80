"""Builds the suites, and keeps them until their sources or the front ends change."""

import hashlib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import cases
from places import HERE, PYTHON_TESTS

OLD_TRITON = "3.7.1"
"""The IR of Triton 3.9 is LLVM 24's, which llc-22 does not read."""


@dataclass(frozen=True)
class Suite:
    name: str
    target: str
    cases: tuple[Path, ...]
    is_unoptimized: bool = False
    """wavelift gets the IR from before LLVM's optimizer, and llc still gets that from after it."""


def build(cache: Path, targets: list[str]) -> list[Suite]:
    def folders(front_end: str, target: str) -> tuple[Path, ...]:
        folder = cache / f"{front_end}-{target}-{fingerprint(front_end)}"
        if not folder.exists():
            print(f"Building the {front_end} suite for {target}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache) as staging:
                command = [sys.executable, str(HERE / f"suite_{front_end}.py"), target, f"{staging}/suite"]
                subprocess.run(command, env=os.environ | {"PYTHONPATH": str(old_triton)}, check=True)
                Path(staging, "suite").rename(folder)
        return tuple(sorted(folder.iterdir()))

    old_triton = install_old_triton(cache)
    wanted = [(front_end, target) for front_end in ("triton", "hip", "tinygrad") for target in targets]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = dict(zip(wanted, pool.map(lambda each: folders(*each), wanted), strict=True))
    kinds = [("Triton", "triton"), ("HIP", "hip"), ("tinygrad", "tinygrad")]
    suites = [Suite(name, target, built[front_end, target]) for name, front_end in kinds for target in targets]
    return suites + [Suite("tinygrad, unoptimized", target, built["tinygrad", target], True) for target in targets]


def install_old_triton(cache: Path) -> Path:
    folder = cache / f"triton-{OLD_TRITON}"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--no-compile", "--target", str(folder), f"triton=={OLD_TRITON}"], check=True)
    return folder


def fingerprint(front_end: str) -> str:
    clang = subprocess.check_output(["clang-22", "-dumpversion"], text=True)
    makers = {
        "triton": [OLD_TRITON, (PYTHON_TESTS / "triton_kernels.py").read_text()],
        "hip": [clang, (HERE / "kernels.hip").read_text()],
        "tinygrad": [clang, version("tinygrad")],
    }
    scripts = [Path(cases.__file__).read_text(), (HERE / f"suite_{front_end}.py").read_text()]
    return hashlib.sha256(repr([*makers[front_end], *scripts]).encode()).hexdigest()[:12]
