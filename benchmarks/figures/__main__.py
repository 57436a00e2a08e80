"""Measures compile time and code quality beside LLVM 22, on kernels made with packages from PyPI and Debian.

Needs Debian's clang-22, llvm-22, lld-22, time and python3-venv. docs/performance.md describes the method.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from places import HERE, PYTHON_PACKAGE, ROOT

PACKAGES = ["numpy==2.4.6", "tinygrad==0.14.0", "triton==3.9.0"]
TOOLS = ["clang-22", "ld.lld-22", "llc-22", "llvm-config-22", "llvm-objdump-22", "opt-22", "time"]
EXTENSION = "libwavelift_python.so"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 benchmarks/figures", description=__doc__)
    add = parser.add_argument
    add("--wavelift", type=Path, metavar="PROGRAM", help="the command (default: a release build, made now)")
    add("--extension", type=Path, metavar="FILE", help=f"the same build's {EXTENSION} (default: beside the command)")
    add("--python", help=f"one with {', '.join(PACKAGES)} (default: one made in the cache)")
    add("--cache", type=Path, default=ROOT / "target/figures", metavar="FOLDER", help="(default: target/figures)")
    add("--targets", nargs="+", default=["gfx942", "gfx1100"], metavar="PROCESSOR", help="(default: gfx942 gfx1100)")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=["time", "quality", "whole"], help="measure one table")
    choice.add_argument("--write", action="store_true", help="rewrite the chart and the figures in the docs and README")
    return parser.parse_args()


def release_build() -> Path:
    packages = ["--package", "wavelift", "--package", "wavelift-python"]
    subprocess.run(["cargo", "build", "--release", "--target-dir", "target", *packages], cwd=ROOT, check=True)
    return ROOT / "target/release/wavelift"


def own_python(cache: Path) -> str:
    python = cache / "python/bin/python"
    if not python.with_name("pip").exists():
        subprocess.run([sys.executable, "-m", "venv", cache / "python"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGES], check=True)
    return str(python)


def environment(folder: Path, extension: Path) -> dict[str, str]:
    """Puts the Python package together in `folder`, and keeps the front ends' caches there."""
    shutil.copytree(PYTHON_PACKAGE, folder / "wavelift", ignore=shutil.ignore_patterns("*.so"))
    (folder / "wavelift/_native.abi3.so").symlink_to(extension.resolve())
    libraries = subprocess.check_output(["llvm-config-22", "--libdir"], text=True).strip()
    return os.environ | {
        "PYTHONPATH": str(folder),
        "TRITON_CACHE_DIR": str(folder / "triton-cache"),
        "TRITON_DEFAULT_FP_FUSION": "1",
        "CACHEDB": str(folder / "tinygrad.db"),
        "DEV": "NULL",  # Otherwise tinygrad looks for a GPU.
        "LLVM_PATH": f"{libraries}/libLLVM-22.so",
    }


def main() -> None:
    args = parse()
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"error: {', '.join(missing)} not found; install clang-22, llvm-22, lld-22 and time")
    program = Path(shutil.which(args.wavelift) or args.wavelift).resolve() if args.wavelift else release_build()
    extension = args.extension or program.with_name(EXTENSION)
    for needed in [program, extension] if args.only in (None, "whole") else [program]:
        if not needed.is_file():
            sys.exit(f"error: there is no {needed}; run cargo build --release -p wavelift -p wavelift-python")
    cache = args.cache.resolve()
    task = "write" if args.write else args.only or "all"
    measure = [
        args.python or own_python(cache),
        HERE / "measure.py",
        program,
        cache,
        task,
        *dict.fromkeys(args.targets),
    ]
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(subprocess.run(measure, env=environment(Path(folder), extension), check=False).returncode)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
