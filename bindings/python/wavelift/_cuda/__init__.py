"""A stand-in for PyTorch's `"cuda"` device. Its tensors are the CPU's, and PyTorch computes on them there.

`placement` knows which tensors are on it, `mode` follows them through PyTorch's functions, `autocast` casts for them,
`products` adds operators that the CPU lacks, and `api` and `streams` replace `torch.cuda`.
"""

import contextlib
import os
from unittest import mock

import torch

from .._gpu import Gpu
from . import api, mode, products


def stand_in(undo: contextlib.ExitStack, gpu: Gpu) -> None:
    # What `torch.compile` makes needs a real device, so this has it return functions as they are.
    if "TORCHDYNAMO_DISABLE" not in os.environ:
        undo.callback(os.environ.pop, "TORCHDYNAMO_DISABLE", None)
        os.environ["TORCHDYNAMO_DISABLE"] = "1"
    for owner, replacements in [*api.replacements(gpu), *mode.replacements()]:
        for name, replacement in replacements.items():
            undo.enter_context(mock.patch.object(owner, name, replacement))
    products.define(undo.enter_context(torch.library._scoped_library("aten", "IMPL")))
    undo.enter_context(mode.Functions())
