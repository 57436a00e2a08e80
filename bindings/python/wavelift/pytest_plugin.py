"""With `--wavelift-device ID`, pytest runs a suite's Triton kernels in the emulator. Without it, nothing changes."""

from typing import TYPE_CHECKING, Any

import pytest

from . import _flags
from ._errors import OptionsError

if TYPE_CHECKING:
    from .triton import Emulation

_EMULATION: "pytest.StashKey[Emulation]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    _flags.declare(parser.getgroup("wavelift", "Triton kernels on an emulated AMD GPU").addoption, "wavelift-")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A suite's `conftest.py` may ask for the GPU as it is imported."""
    _start(early_config, _flags.options(early_config.known_args_namespace))


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """The hook above does not run if it was a `conftest.py` that loaded this plugin."""
    _start(config, _flags.options(config.option))


def _start(config: pytest.Config, options: dict[str, Any]) -> None:
    if options["device"] is None or _EMULATION in config.stash:
        return
    try:
        from .triton import emulate

        config.stash[_EMULATION] = emulate(**options)
    except (OptionsError, ImportError) as error:
        raise pytest.UsageError(f"--wavelift-device: {error}") from error
    config.add_cleanup(config.stash[_EMULATION].close)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """A suite that has fallen back to other code passes too, so say that kernels ran."""
    is_distributed = config.pluginmanager.has_plugin("dsession")
    if (emulation := config.stash.get(_EMULATION, None)) and not is_distributed:
        terminalreporter.write_line(f"wavelift: {emulation.launches} launches on {config.option.wavelift_device}")
