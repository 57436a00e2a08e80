"""The exceptions. The extension module raises them by these names."""

import operator


class Error(Exception):
    """The base of wavelift's exceptions."""


class OptionsError(Error, ValueError):
    """The call is wrong, as with an unknown target."""


class _LocatedError(Error):
    def __init__(
        self, message: str, input: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(message)
        self.input = input
        """The name of the input at fault, if one is."""
        self.line = line
        """The line in it from 1, if it is text."""
        self.column = column
        """The column in that line, in characters from 1."""


class InputError(_LocatedError):
    """An input is not valid IR, or not a sound code object."""


class CompileError(_LocatedError):
    """The IR is valid, but it uses what wavelift does not support or does not fit the target."""


class LaunchError(Error):
    """A runtime would refuse the code object, or the launch does not suit the kernel."""


class KernelFault(Error):
    """A kernel ran and did something wrong."""

    def __init__(self, message: str, printed: str = "", check: str | None = None, json: str = "") -> None:
        super().__init__(message)
        self.printed = printed
        """What it had printed to standard output."""
        self.printed_errors = ""
        """And to standard error, as a failed assertion does."""
        self.json = json
        """The fault as a line of `wavelift run --json`."""
        self.check = check
        """The name of the check that it failed, if a lower level for one would have let it go on."""


class KernelWarning(UserWarning):
    """A kernel broke a rule of the hardware, and the emulator went on."""

    def __init__(self, message: str, check: str = "", json: str = "") -> None:
        super().__init__(message)
        self.check = check
        """The name of the check."""
        self.json = json
        """The warning as a line of `wavelift run --json`."""


def in_range(name: str, value: int, least: int, bits: int = 32) -> int:
    """Checks an option that the extension module takes as an unsigned integer."""
    if not least <= operator.index(value) < 1 << bits:
        raise OptionsError(f"{name} must be from {least} to {(1 << bits) - 1}, not {value}")
    return operator.index(value)
