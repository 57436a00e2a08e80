"""Runs a script with its kernels in the emulator, for `python -m wavelift.triton` and `wavelift.tinygrad`."""

import argparse
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from . import _flags
from ._device import is_in
from ._errors import Error, KernelWarning, OptionsError
from ._profiling import Profiled


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\n{self.format_usage()}")


def _show_kernel_warnings() -> None:
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], filename: str, lineno: int, *rest: Any) -> None:
        if issubclass(category, KernelWarning):
            print(f"warning: {message}\n  launched from {filename}:{lineno}", file=sys.stderr)
        else:
            show_others(message, category, filename, lineno, *rest)

    warnings.showwarning = show  # type: ignore[assignment]


def _report(error: Error) -> None:
    """The frames of the program say which launch it was. Those of the libraries say nothing."""
    sys.stdout.flush()
    print(f"error: {error}", file=sys.stderr)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not is_in(frame, "runpy", "torch"):
            print(f"  from {frame.f_code.co_filename}:{line}, in {frame.f_code.co_name}", file=sys.stderr)


def main(library: _flags.Library, emulate: Callable[..., Profiled]) -> int:
    parser = _Parser(
        prog=f"python -m wavelift.{library}",
        description="Runs a Python script with its kernels on an emulated AMD GPU.",
        allow_abbrev=False,
    )
    _flags.declare(parser.add_argument, "", library)
    parser.add_argument("command", nargs=argparse.PARSER, metavar="SCRIPT", help="the script, and its arguments")
    flags = parser.parse_args()
    if flags.wavelift_device is None:
        parser.error("--device is required, as in --device gfx942")
    sys.argv = flags.command[1:] if flags.command[0] == "--" else flags.command
    script = sys.argv[0]
    if not os.path.exists(script):
        print(f"error: there is no script {script!r}", file=sys.stderr)
        return 1
    try:
        emulation = emulate(**_flags.options(flags, library))
    except OptionsError as error:
        parser.error(str(error))
    except ImportError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    _show_kernel_warnings()
    if not sys.flags.safe_path:
        # `-m` has put the working directory where Python puts a script's.
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    try:
        runpy.run_path(script, run_name="__main__")
    except Error as error:
        _report(error)
        return 1
    finally:
        sys.stderr.write(_flags.report_profiles(flags, emulation))
    return 0
