#!/usr/bin/env python3
"""Times listing every kernel of a HIP library, with wavelift and with LLVM 22's tools.

usage: benchmarks/list_kernels.py WAVELIFT [LIBRARY]

The default library is that of Debian's librocsparse0. Times are CPU seconds. wavelift runs with its heap limited to
200 MB, so it fails if it needs more. The library must hold plain bundles, and its size must be free in TMPDIR twice over.
"""

import mmap
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HEAP_LIMIT = 200_000_000


def cpu_seconds(*command: str | Path, **options: Any) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return used() - before


def limit_heap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP_LIMIT, HEAP_LIMIT))


def with_llvm(wavelift: str, library: str, folder: Path) -> tuple[float, float]:
    """The bundler reads one bundle a file, and no IDs in older spellings. Preparing such files is not counted."""
    section, bundle = folder / "section", folder / "bundle"
    unbundling = cpu_seconds("llvm-objcopy-22", "-O", "binary", "--only-section=.hip_fatbin", library, section)
    reading = 0.0
    with section.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = [match.start() for match in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", data)]
        for start, end in zip(starts, [*starts[1:], len(data)]):
            subprocess.run([wavelift, "bundle", "-", "-o", bundle], input=data[start:end], check=True)
            bundler = ["clang-offload-bundler-22", "-type=o", f"-input={bundle}"]
            ids = [
                entry for entry in subprocess.check_output([*bundler, "-list"], text=True).split() if "amdgcn" in entry
            ]
            objects = [folder / str(index) for index in range(len(ids))]
            outputs = [f"-output={path}" for path in objects]
            unbundling += cpu_seconds(*bundler, "-unbundle", f"-targets={','.join(ids)}", *outputs)
            reading += cpu_seconds("llvm-readobj-22", "--notes", *objects)
    return unbundling, reading


def main(wavelift: str, library: str = "/usr/lib/x86_64-linux-gnu/librocsparse.so.0") -> None:
    with tempfile.TemporaryDirectory() as folder:
        unbundling, reading = with_llvm(wavelift, library, Path(folder))
    print(f"LLVM: {unbundling:.2f} s to unbundle and {reading:.2f} s in llvm-readobj")
    for flags in ([], ["--json"]):
        seconds = cpu_seconds(wavelift, "inspect", library, *flags, preexec_fn=limit_heap)
        print(
            f"{' '.join(['wavelift inspect', *flags])}: {seconds:.2f} s, {(unbundling + reading) / seconds:.1f} times faster"
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
