"""Turns `"cuda"` into the CPU in calls to PyTorch, and puts each result where it would have been."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device
import torch.utils.checkpoint
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from . import autocast
from .placement import DEVICE, is_on_device, mark, place, place_new, storage_of, tensors_in
from .streams import check_device, names_the_device

_Tensor = torch.Tensor
_ANSWERS = {
    _Tensor.device.__get__: DEVICE,
    _Tensor.is_cuda.__get__: True,
    _Tensor.is_cpu.__get__: False,
    _Tensor.get_device: 0,
    torch.get_device: 0,
}
"""What a tensor on the device says of itself."""


class Functions(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _ANSWERS and is_on_device(args[0]):
            return _ANSWERS[function]
        if special := _SPECIAL.get(function):
            return special(*args, **kwargs)
        return _call(function, args, kwargs)


class _Gradients(TorchDispatchMode):  # type: ignore[misc]
    """Autograd's own formulas call no Python function, so gradients are followed one level down."""

    def __torch_dispatch__(self, operator: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            results = operator(*args, **(kwargs or {}))
            if any(map(is_on_device, inputs := list(tensors_in([args, kwargs])))):
                place_new(results, inputs, True)
        return results


def _call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    inputs, device = list(tensors_in([args, kwargs])), kwargs.get("device")
    if device is None and function in torch.utils._device._device_constructors():
        device = torch.utils._device.CURRENT_DEVICE
    if kwargs.get("pin_memory"):
        kwargs = kwargs | {"pin_memory": False}
    is_on = any(map(is_on_device, inputs)) if device is None else names_the_device(device)
    if is_on and device is not None:
        kwargs = kwargs | {"device": "cpu"}
    results = (autocast.call if is_on else _plainly)(function, args, kwargs)
    if device is not None and function in (torch.as_tensor, torch.asarray):
        # These share the memory of whatever they are given, if they can.
        source = args[0] if args else kwargs.get("data", kwargs.get("obj"))
        if isinstance(source, _Tensor):
            return _moved(source, results, is_on)
        results = results.detach().clone().requires_grad_(results.requires_grad) if is_on else results
    if is_on or device is not None:
        place_new(results, inputs, is_on)
    return results


def _plainly(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def _moved(source: Any, converted: Any, is_on: bool) -> Any:
    """Finishes a move, which the CPU has made without a copy if it could."""
    was_on = is_on_device(source)
    if was_on != is_on:
        if storage_of(converted) is storage_of(source) is not None:
            converted = converted.clone()
        if converted.grad_fn:
            converted.grad_fn.register_hook(functools.partial(_move_gradients, was_on))
    return place(converted, is_on)


def _move_gradients(is_on: bool, gradients: tuple[Any, ...], _: object) -> tuple[Any, ...]:
    return tuple(None if gradient is None else place(gradient.clone(), is_on) for gradient in gradients)


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    target = args[0] if args else kwargs.get("device", kwargs.get("tensor", kwargs.get("other")))
    if isinstance(target, _Tensor):
        is_on = is_on_device(target)
    elif target is None or isinstance(target, torch.dtype | type):
        is_on = is_on_device(tensor)
    elif is_on := names_the_device(target):
        args, kwargs = (("cpu", *args[1:]), kwargs) if args else (args, kwargs | {"device": "cpu"})
    return _moved(tensor, tensor.to(*args, **kwargs), is_on)


def _cuda(tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    check_device(device)
    return _to(tensor, DEVICE, **kwargs)


def _type(tensor: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Takes and gives names such as `torch.cuda.FloatTensor`."""
    if dtype is None:
        return tensor.type().replace("torch.", "torch.cuda.") if is_on_device(tensor) else tensor.type()
    if isinstance(dtype, torch.dtype):
        return _to(tensor, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    return _moved(tensor, tensor.type(name.replace(".cuda", ""), *args, **kwargs), ".cuda." in name)


def _gradient(tensor: Any) -> Any:
    gradient = tensor.grad
    return None if gradient is None else place(gradient, is_on_device(tensor))


def _device(*args: Any, **kwargs: Any) -> Any:
    """A bare index means the accelerator's."""
    is_index = len(args) == 1 and isinstance(args[0], int)
    return torch.device("cuda", *args) if is_index else torch.device(*args, **kwargs)


def _parse_to(*args: Any, **kwargs: Any) -> Any:
    """`Module.to` finds its device with this."""
    target = args[0] if args else None
    if isinstance(target, int):
        args = (_device(target), *args[1:])
    elif isinstance(target, _Tensor) and is_on_device(target):
        args = (DEVICE, target.dtype, *args[1:])
    return torch._C._nn._parse_to(*args, **kwargs)


_SPECIAL: dict[object, Callable[..., Any]] = {
    _Tensor.to: _to,
    _Tensor.cuda: _cuda,
    _Tensor.cpu: lambda tensor, **kwargs: _to(tensor, "cpu", **kwargs),
    _Tensor.type: _type,
    _Tensor.type_as: lambda tensor, other: _to(tensor, other),
    _Tensor.pin_memory: lambda tensor, device=None: tensor.clone(),
    _Tensor.record_stream: lambda tensor, stream: None,
    _Tensor.grad.__get__: _gradient,
    torch.device: _device,
    torch._C._nn._parse_to: _parse_to,
}


def replacements() -> list[tuple[object, dict[str, object]]]:
    """For the places that a mode does not reach by itself."""
    run_backward, start_thread, load = torch.autograd._engine_run_backward, threading.Thread.start, torch.load

    def run_backward_in_modes(outputs: Any, gradients: Any, *args: Any, **kwargs: Any) -> Any:
        """A mode is off while it handles a call, and here that would be while the program's `backward` methods run."""
        with torch._C.DisableTorchFunction():
            gradients = tuple(
                place(gradient.clone(), True) if _is_left_behind(gradient, output) else gradient
                for output, gradient in zip(outputs, gradients, strict=True)
            )
        with Functions(), _Gradients():
            return run_backward(outputs, gradients, *args, **kwargs)

    def start_thread_in_mode(thread: Any) -> None:
        """Each thread has its own modes."""
        run = thread.run

        def run_in_mode() -> None:
            del thread.run
            with Functions():
                run()

        thread.run = run_in_mode
        start_thread(thread)

    def load_to_device(file: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(map_location, str | torch.device) and names_the_device(map_location):
            return load(file, lambda storage, _: mark(storage, True), *args, **kwargs)
        return load(file, map_location, *args, **kwargs)

    checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns

    def describe_saved(tensor: Any) -> Any:
        """A checkpoint compares what it saw inside an operator, where the mode is off, with what it sees outside."""
        with torch._C.DisableTorchFunction():
            return checks["default"](tensor)

    return [
        (torch.utils.checkpoint, {"_allowed_determinism_checks_to_fns": checks | {"default": describe_saved}}),
        (torch.autograd, {"_engine_run_backward": run_backward_in_modes}),
        (threading.Thread, {"start": start_thread_in_mode}),
        (torch, {"load": load_to_device}),
    ]


def _is_left_behind(gradient: Any, output: Any) -> bool:
    """As the ones are that `backward` makes for a loss."""
    are_tensors = isinstance(gradient, _Tensor) and isinstance(output, _Tensor)
    return are_tensors and is_on_device(output) and not is_on_device(gradient)
