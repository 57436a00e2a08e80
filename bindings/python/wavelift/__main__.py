"""The `wavelift` command, as `pip install` provides it."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command with `sys.argv`, and gives its exit status."""
    # Python sets both at its start. Its handler would not run until the command ends, and children inherit an ignoring.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # -P keeps a folder named wavelift in the working directory from standing in for the package.
    return _native.run_command(["wavelift", *sys.argv[1:]], [sys.executable, "-P", "-m", "wavelift"])


if __name__ == "__main__":
    sys.exit(main())
