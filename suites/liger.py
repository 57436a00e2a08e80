#!/usr/bin/env python3
"""Runs the tests of liger-kernel's Triton kernels on an emulated GPU, and counts them.

A case is too large, and is left out, as soon as it makes a tensor of more than --elements elements. Of the others, each
test function gets --cases, in the order of a hash of their names. Other options go to pytest.

Needs a Python with wavelift, Triton, PyTorch, pytest and transformers.
"""

import argparse
import collections
import json
import os
import subprocess
import sys
import tarfile
import time
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
import torch
import triton
from torch.overrides import TorchFunctionMode

RELEASE = "0.8.7"
FOLDERS = ["test/ops", "test/transformers"]
# These are about patching models of transformers, or about torch.compile, and not about kernels.
OTHER_FILES = ["auto_model", "flex_attention", "monkey_patch", "trainer_integration", "transformers"]
# Such cases start a process for each of up to eight GPUs, and the suite expects them to fail with fewer.
SEVERAL_GPUS = "dtensor"
TOO_LARGE, NOT_CHOSEN = "too large", "not chosen"
VERDICTS = ["passed", "no kernel", "failed", "skipped", TOO_LARGE, NOT_CHOSEN]
FACTORIES = {torch.empty, torch.full, torch.ones, torch.rand, torch.randint, torch.randn, torch.zeros}
SHAPING = {"size", "low", "high", "fill_value"}


class SizeLimit(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, elements: int) -> None:
        super().__init__()
        self.elements = elements

    def __torch_function__(self, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in FACTORIES:
            # On the meta device a tensor takes neither memory nor time.
            self.check(function(*args, device="meta", **{name: kwargs[name] for name in kwargs.keys() & SHAPING}))
        return self.check(function(*args, **kwargs))

    def check(self, result: Any) -> Any:
        with torch._C.DisableTorchFunction():
            if isinstance(result, torch.Tensor) and result.numel() > self.elements:
                pytest.skip(TOO_LARGE)
        return result


def function_of(case: str) -> str:
    return case.partition("[")[0]


class Cases:
    """A plugin that applies the limit, and records how each case ended."""

    def __init__(self, elements: int, each: int, log: Path | None) -> None:
        self.elements, self.each, self.log = elements, each, log
        lines = log.read_text().splitlines() if log and log.exists() else []
        self.logged = {outcome["case"]: outcome for outcome in map(json.loads, lines)}
        self.outcomes: list[dict[str, Any]] = []
        self.current: dict[str, Any] = {}
        triton.knobs.runtime.launch_enter_hook.add(self.count_launch)

    def count_launch(self, metadata: object) -> None:
        self.current["launches"] = self.current.get("launches", 0) + 1

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        done = {case: outcome for case, outcome in self.logged.items() if outcome["verdict"] != "failed"}
        items.sort(key=lambda item: (function_of(item.nodeid), zlib.crc32(item.nodeid.encode())))
        self.outcomes = [done[item.nodeid] for item in items if item.nodeid in done]
        items[:] = [item for item in items if item.nodeid not in done]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        ran = [outcome["case"] for outcome in self.outcomes if outcome["verdict"] in ("passed", "no kernel", "failed")]
        if list(map(function_of, ran)).count(function_of(item.nodeid)) >= self.each:
            pytest.skip(NOT_CHOSEN)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self.current = {"case": item.nodeid, "verdict": "passed", "launches": 0, "warnings": []}
        start = time.process_time()
        with SizeLimit(self.elements):
            result = yield
        if self.current["verdict"] == "passed" and not self.current["launches"]:
            self.current["verdict"] = "no kernel"
        self.outcomes.append(self.current)
        self.current["seconds"] = round(time.process_time() - start, 2)
        if self.log and self.current["verdict"] != NOT_CHOSEN:
            with self.log.open("a") as log:
                print(json.dumps(self.current), file=log)
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            ours = [reason for reason in (TOO_LARGE, NOT_CHOSEN) if report.skipped and reason in report.longreprtext]
            self.current |= {"verdict": ours[0] if ours else report.outcome, "report": report.longreprtext}

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        if warning_message.category.__name__ == "KernelWarning":
            self.current.setdefault("warnings", []).append(str(warning_message.message))

    def summarize(self) -> None:
        counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for outcome in self.outcomes:
            for group in (outcome["case"].partition("::")[0], "total"):
                counts[group].update([outcome["verdict"], *["warned"] * bool(outcome["warnings"])])
        columns = [*VERDICTS, "warned"]
        print(" " * 62, *(f"{column:>10}" for column in columns))
        for group, count in sorted(counts.items()):
            print(f"{group:62}", *(f"{count[column]:10}" for column in columns))


def unpack(folder: Path) -> Path:
    source = folder / f"liger_kernel-{RELEASE}"
    if not source.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary=liger-kernel", f"--dest={folder}"]
        subprocess.run([sys.executable, "-m", "pip", *download, f"liger-kernel=={RELEASE}"], check=True)
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return source


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="where the library's source goes")
    parser.add_argument("--device", default="gfx942", help="the target ID (default: %(default)s)")
    parser.add_argument("--elements", type=int, default=1 << 16, help="the limit on size (default: %(default)s)")
    parser.add_argument("--cases", type=int, default=3, help="for each test function (default: %(default)s)")
    parser.add_argument("--log", type=Path, help="add each outcome to this file, and of its cases run only failures")
    options, for_pytest = parser.parse_known_args()
    cases = Cases(options.elements, options.cases, options.log and options.log.resolve())
    os.chdir(unpack(options.folder))
    # Some cases name a model, and nothing may be fetched.
    os.environ["HF_HUB_OFFLINE"] = "1"
    ignored = [f"--ignore=test/transformers/test_{name}.py" for name in OTHER_FILES]
    flags = [
        "-p",
        "wavelift.pytest_plugin",
        f"--wavelift-device={options.device}",
        "-q",
        "--tb=short",
        "-o",
        "log_cli=false",
    ]
    status = pytest.main([*flags, *ignored, "-k", f"not {SEVERAL_GPUS}", *FOLDERS, *for_pytest], plugins=[cases])
    cases.summarize()
    return 0 if status == pytest.ExitCode.NO_TESTS_COLLECTED and cases.outcomes else int(status)


if __name__ == "__main__":
    sys.exit(main())
