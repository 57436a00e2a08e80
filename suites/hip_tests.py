#!/usr/bin/env python3
"""Builds the tests of HIP 5.7 with wavelift hipcc, and runs them with wavelift exec.

Each test's comment says how to build and run it. Needs wavelift and clang on PATH, and 1 GB in FOLDER. What has been
built stays there, so remove FOLDER/DEVICE to build again.
"""

import argparse
import collections
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from case_runner import add_options

COMMON_HEADERS = "hip/hip_runtime.h algorithm atomic chrono fstream iomanip iostream thread vector"
KEYWORD = r"\b(?=(?:[A-Z]+_OPTIONS|EXCLUDE_HIP_[A-Z_]+|DEPENDS)\b)"
# What a test prints when the device is not of the kind that it is about.
SKIP = re.compile(
    r"\bskip|not supported on|only one|need at ?least|less than 2|at least 2|requires? (two|2)", re.IGNORECASE
)
MISSING = re.compile(r"warning: (\w+) fails with hipErrorNotSupported: wavelift does not support")


class Test(NamedTuple):
    source: Path
    name: str
    flags: list[str]
    libraries: list[str]
    has_common_code: bool
    runs: list[list[str]]
    """The arguments of each."""


class Result(NamedTuple):
    name: str
    verdict: str
    """One of passed, skipped, missing (a function), excused, unfinished and failed."""
    seconds: float
    output: str


def directives(source: Path, kind: str) -> list[dict[str, list[str]]]:
    """The lines of a kind that apply to AMD's runtime, split at their keywords. The first words have no keyword."""
    found = []
    for line in re.findall(rf"^[ *]*{kind}:(.*)", source.read_text(errors="replace"), re.MULTILINE):
        first, *rest = (part.split() for part in re.split(KEYWORD, line))
        parts = {"": first} | {words[0]: words[1:] for words in rest}
        if not {"amd", "all", "rocclr"} & {
            *parts.get("EXCLUDE_HIP_PLATFORM", ()),
            *parts.get("EXCLUDE_HIP_RUNTIME", ()),
        }:
            found.append(parts)
    return found


def read_test(source: Path, root: Path) -> Test | None:
    builds = directives(source, "BUILD")
    runs = [run[""][1:] for run in directives(source, "TEST")]
    runs += [run[""][2:] for run in directives(source, "TEST_NAMED")]
    if not builds:
        return None
    build = builds[0]
    flags = build.get("HIPCC_OPTIONS", []) + build.get("CLANG_OPTIONS", [])
    # clang now does this without the flag, and refuses it.
    flags = [] if "-fallow-half-arguments-and-returns" in flags else flags
    name = str(source.relative_to(root).with_suffix(""))
    return Test(source, name, flags, build.get("LINK_OPTIONS", []), len(build[""]) > 2, runs)


def execute(command: list[str], folder: Path, timeout: float) -> tuple[bool, str]:
    """Whether it succeeded, and what it printed. Some tests leave processes that spin, so its whole group is ended."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        try:
            status = f"ended with status {process.returncode}\n" if process.wait(timeout) else ""
        except subprocess.TimeoutExpired:
            status = f"stopped after {timeout:g} seconds\n"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return not status, output.read() + status


class Suite:
    def __init__(self, options: argparse.Namespace) -> None:
        folder: Path = options.folder.resolve()
        unpack = Path(__file__).with_name("unpack-debian")
        subprocess.run([unpack, folder, "trixie", "--source", "rocm-hipamd"], check=True)
        subprocess.run([unpack, folder, "trixie", "libamdhip64-dev"], check=True)
        subprocess.run([unpack, folder, "forky", "rocm-device-libs-21"], check=True)
        self.root = folder / "source/rocm-hipamd/hip/tests/src"
        self.built: Path = folder / options.device
        self.timeout: float = options.timeout
        # Only the soft limit has a signal of its own.
        self.exec = ["prlimit", "--core=0", f"--cpu={options.cpu_seconds}:"]
        self.exec += ["wavelift", "exec", "--device", options.device, *shlex.split(options.exec_flags), "--"]
        self.hipcc = ["wavelift", "hipcc", "-O2", "-w", f"--offload-arch={options.device}", f"-I{self.root}"]
        self.hipcc += [f"--rocm-path={folder}/usr", f"--rocm-device-lib-path={next(folder.rglob('ocml.bc')).parent}"]
        libraries = subprocess.check_output(["wavelift", "exec", "--library-folder"], text=True).strip()
        self.library_path = f"-L{libraries}/hip-5"
        lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
        self.excuses = dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))

    def make(self, name: str, arguments: list[str]) -> str:
        """Makes a file unless it is there, and gives the messages if that fails."""
        output = self.built / name
        if output.exists():
            return ""
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [*self.hipcc, *(word.replace("OUTPUT", f"{output}.part") for word in arguments)]
        succeeded, messages = execute(command, self.built, 3600)
        if succeeded:
            Path(f"{output}.part").rename(output)
        return "" if succeeded else messages

    def prepare(self) -> None:
        """Parsing the headers is most of the work, so both sides get them precompiled."""
        self.built.mkdir(exist_ok=True)
        errors = self.make("common.o", ["-c", str(self.root / "test_common.cpp"), "-o", "OUTPUT"])
        for side in ("host", "device"):
            if not (header := self.built / f"{side}.h").exists():
                header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS.split()))
            emit = [word for flag in ("-emit-pch", "-o", "OUTPUT") for word in ("-Xclang", flag)]
            only = [f"--offload-{side}-only", "-fsyntax-only", "-fpch-instantiate-templates"]
            errors += self.make(f"{side}.h.pch", [*only, *emit, "-xhip", header.name])
        for source in sorted(self.root.rglob("*.cpp")):
            for words in (line[""] for line in directives(source, "BUILD_CMD")):
                if "--genco" in words:
                    kernels = words[3].replace("%S", str(source.parent))
                    # A test that needs the module fails if this does.
                    print(self.make(words[0], ["--genco", kernels, "-o", "OUTPUT"]), end="")
        # hipEnvVarDriver starts this program.
        if helper := read_test(self.root / "hipEnvVar.cpp", self.root):
            errors += self.build(helper)
        if errors:
            sys.exit(errors)

    def build(self, test: Test) -> str:
        # The precompiled headers hold only for the flags and macros that they were made with.
        is_plain = not test.flags and not re.search(
            r"^#define _*HIP_", test.source.read_text(errors="replace"), re.MULTILINE
        )
        headers = [word for side in ("host", "device") for word in (f"-Xarch_{side}", f"-include{side}.h")]
        flags = headers if is_plain else test.flags
        objects = [f"{test.name}.o", *(["common.o"] if test.has_common_code else [])]
        errors = self.make(objects[0], [*flags, "-c", str(test.source), "-o", "OUTPUT"])
        return errors or self.make(test.name, [*objects, self.library_path, *test.libraries, "-o", "OUTPUT"])

    def run(self, test: Test) -> Result:
        output = self.build(test)
        succeeded, start, skips = not output, time.monotonic(), 0
        for arguments in test.runs if succeeded else ():
            succeeded, printed = execute([*self.exec, f"./{test.name}", *arguments], self.built, self.timeout)
            output += f"$ {shlex.join([test.name, *arguments])}\n{printed[-3000:]}"
            skips += bool(SKIP.search(printed))
            # The suite's own driver looks for this word.
            if not (succeeded := succeeded and ("PASSED" in printed or bool(SKIP.search(printed)))):
                break
        if succeeded:
            verdict = "skipped" if skips == len(test.runs) else "passed"
        elif output.endswith(f"status {-signal.SIGXCPU}\n"):
            verdict = "unfinished"
        else:
            verdict = "excused" if test.name in self.excuses else "missing" if MISSING.search(output) else "failed"
        return Result(test.name, verdict, round(time.monotonic() - start, 1), output)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="only the tests whose path matches this")
    parser.add_argument("--jobs", type=int, default=1, help="how many tests at once (default: %(default)s)")
    parser.add_argument("--cpu-seconds", type=int, default=20, help="the most for a run (default: %(default)s)")
    add_options(parser)
    parser.set_defaults(device="gfx942")
    options = parser.parse_args()
    suite = Suite(options)
    suite.prepare()
    found = (read_test(source, suite.root) for source in sorted(suite.root.rglob("*.cpp")))
    tests = [test for test in found if test and test.runs and re.search(options.pattern, test.name)]
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    earlier = {result.name: result for result in (Result(**json.loads(line)) for line in lines)}

    def run(test: Test) -> Result:
        if test.name in earlier and earlier[test.name].verdict in ("passed", "skipped"):
            return earlier[test.name]
        result = suite.run(test)
        if options.log:
            with options.log.open("a") as log:
                print(json.dumps(result._asdict()), file=log)
        return result

    counts: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(run, tests):
            counts[result.verdict] += 1
            detail = {
                "failed": f"\n{result.output}",
                "missing": " ".join(sorted(set(MISSING.findall(result.output)))),
                "excused": suite.excuses.get(result.name),
            }
            print(f"{result.verdict:11}{result.name} {detail.get(result.verdict, '')}", flush=True)
    print(f"{len(tests)} programs:", ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    return 1 if counts["failed"] or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
