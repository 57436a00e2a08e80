"""Which tensors are on the stand-in. That is a mark on the storage, which views share and which lasts as long."""

from collections.abc import Iterator
from typing import Any

import torch

DEVICE = torch.device("cuda", 0)
_MARK = "_is_on_wavelift"


def storage_of(tensor: Any) -> Any:
    """`None` for a kind of tensor that has none, such as a sparse one."""
    # `torch.func` wraps tensors, and the wrappers have no storage.
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if torch._C._has_storage(tensor) and tensor.is_cpu else None


def is_on_device(tensor: Any) -> bool:
    return getattr(storage_of(tensor), _MARK, False)


def mark(storage: Any, is_on: bool) -> Any:
    if storage is not None:
        setattr(storage, _MARK, is_on)
    return storage


def place(tensor: Any, is_on: bool) -> Any:
    mark(storage_of(tensor), is_on)
    return tensor


def tensors_in(value: object) -> Iterator[Any]:
    """Those among the arguments or results of one of PyTorch's functions."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            if not isinstance(member, int | float):
                yield from tensors_in(member)


def place_new(results: object, inputs: list[Any], is_on: bool) -> None:
    """A result that is an input or a view of one stays where that is."""
    old = {id(storage_of(tensor)) for tensor in inputs}
    for storage in map(storage_of, tensors_in(results)):
        if id(storage) not in old:
            mark(storage, is_on)
