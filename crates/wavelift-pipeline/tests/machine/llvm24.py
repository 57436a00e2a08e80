"""Runs passes of LLVM 24 on MIR, as `llc` would, through the LLVM inside Triton 3.9.

usage: llvm24.py PROCESSOR FILE FIRST,LAST...   prints the MIR from before FIRST to after LAST, for each range
"""

import ctypes
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from triton._C import libtriton


def respell(mir):
    """LLVM 22's MIR as LLVM 24 reads it."""
    mir = re.sub(r"\n  noSignedZerosFPMath:.*", "", mir)
    # A load to LDS says whether it is asynchronous.
    return re.sub(r"(?m)^( +(?:GLOBAL_LOAD_LDS|BUFFER_LOAD_\w+_LDS)_.*?)(, implicit)", r"\1, 0\2", mir)


def set_options(*options):
    arguments = [word.encode() for word in ("llc", *options)]
    array = (ctypes.c_char_p * len(arguments))(*arguments)
    ctypes.CDLL(libtriton.__file__).LLVMParseCommandLineOptions(len(arguments), array, b"")


def run(processor, mir, *options):
    """Triton chooses the first pass itself and then opens the file, so a pipe holds it until ours are chosen."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        pipe = Path(folder, "input.mir")
        os.mkfifo(pipe)
        arguments = (str(pipe), "amdgcn-amd-amdhsa", processor, "", [], False, False, False)
        result = pool.submit(libtriton.llvm.translate_mir_to_asm, *arguments)
        with pipe.open("w") as writer:
            set_options(*options)
            writer.write(mir)
        return result.result()


def main(processor, path, *ranges):
    libtriton.llvm.init_targets()
    mir = respell(Path(path).read_text())
    for passes in ranges:
        first, _, last = passes.partition(",")
        stop = (f"-stop-after={last}", "-stop-before=") if last else ("-stop-after=", f"-stop-before={first}")
        print(run(processor, mir, f"-start-before={first}", *stop), end="\0")


main(*sys.argv[1:])
