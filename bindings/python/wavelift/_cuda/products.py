"""Matrix products with an `out_dtype`, which PyTorch has only for GPUs."""

import functools
from typing import Any

import torch


def define(library: Any) -> None:
    """`library` is a `torch.library.Library` of ATen's implementations."""
    for name in ("mm", "bmm", "addmm", "baddbmm"):
        for overload in (f"{name}.dtype", f"{name}.dtype_out"):
            if overload.partition(".")[2] in getattr(torch.ops.aten, name).overloads():
                library.impl(overload, functools.partial(_widened, getattr(torch, name)), "CPU")


def _widened(product: Any, *arguments: Any, **options: Any) -> Any:
    """The last argument is the type. It is the factors' own or float32, so converting them first is exact."""
    *tensors, dtype = arguments
    return product(*(tensor.to(dtype) for tensor in tensors), **options)
