"""`python -m wavelift.triton --device ID SCRIPT ARG...` runs a script with its kernels in the emulator."""

import sys

from .._script import main
from . import emulate

if __name__ == "__main__":
    sys.exit(main("triton", emulate))
