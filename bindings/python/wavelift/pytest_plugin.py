"""With `--wavelift-device ID`, pytest runs a suite's kernels in the emulator. Without it, nothing changes."""

import argparse
from typing import TYPE_CHECKING, Any

import pytest

from . import _flags
from ._errors import OptionsError

if TYPE_CHECKING:
    from . import tinygrad, triton

_EMULATION: "pytest.StashKey[triton.Emulation | tinygrad.Emulation]" = pytest.StashKey()
_PROFILES = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("wavelift", "Triton's or tinygrad's kernels on an emulated AMD GPU").addoption
    _flags.declare(add, "wavelift-", "triton")
    add("--wavelift-tinygrad", action="store_true", help="give the GPU to tinygrad, and not to Triton")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A suite's `conftest.py` may ask for the GPU as it is imported."""
    _start(early_config, early_config.known_args_namespace)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """The hook above does not run if it was a `conftest.py` that loaded this plugin."""
    _start(config, config.option)


def _start(config: pytest.Config, flags: argparse.Namespace) -> None:
    if flags.wavelift_device is None or _EMULATION in config.stash:
        return
    try:
        if flags.wavelift_tinygrad:
            from . import tinygrad

            config.stash[_EMULATION] = tinygrad.emulate(**_flags.options(flags, "tinygrad"))
        else:
            from . import triton

            config.stash[_EMULATION] = emulation = triton.emulate(**_flags.options(flags, "triton"))
            config.add_cleanup(emulation.close)
    except (OptionsError, ImportError) as error:
        raise pytest.UsageError(f"--wavelift-device: {error}") from error


def pytest_sessionfinish(session: pytest.Session) -> None:
    """It runs in each process of a distributed session too."""
    if emulation := session.config.stash.get(_EMULATION, None):
        session.config.stash[_PROFILES] = _flags.report_profiles(session.config.option, emulation)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """A suite that has fallen back to other code passes too, so say that kernels ran."""
    is_distributed = config.pluginmanager.has_plugin("dsession")
    if (emulation := config.stash.get(_EMULATION, None)) and not is_distributed:
        terminalreporter.write(config.stash.get(_PROFILES, ""))
        terminalreporter.write_line(f"wavelift: {emulation.launches} launches on {config.option.wavelift_device}")
