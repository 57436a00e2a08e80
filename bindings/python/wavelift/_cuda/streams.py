"""The one device, and its streams and events. All work is done when it is asked for, so there is never any to wait for."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

import torch

from .placement import DEVICE


def names_the_device(device: Any) -> bool:
    """Takes what a `device` argument does."""
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"invalid device ordinal: wavelift emulates one GPU, so there is no {device}")
    return bool(device.type == "cuda")


def check_device(device: Any) -> None:
    """`None` and a negative index mean the current one."""
    if device is not None and not (isinstance(device, int) and device < 0) and not names_the_device(device):
        raise ValueError(f"Expected a cuda device, but got: {device}")


def synchronize(device: Any = None) -> None:
    check_device(device)


class Event:
    """Its times are the host's, and so the emulator's."""

    def __init__(self, enable_timing: bool = False, *flags: bool, **named_flags: bool) -> None:
        self._seconds: float | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        if self._seconds is None or end._seconds is None:
            raise RuntimeError("both events must be recorded before the time between them is asked for")
        return 1000 * (end._seconds - self._seconds)

    def query(self) -> bool:
        return True

    def wait(self, stream: "Stream | None" = None) -> None:
        pass

    def synchronize(self) -> None:
        pass


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams: list[Stream] = [_DEFAULT]


class Stream:
    device, device_index = DEVICE, 0

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        check_device(device)
        self.priority = priority

    @property
    def cuda_stream(self) -> int:
        return 0 if self is _DEFAULT else id(self)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def wait_event(self, event: Event) -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def synchronize(self) -> None:
        pass

    def __enter__(self) -> Self:
        _current.streams.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.streams.pop()


_DEFAULT = Stream()
_current = _Current()


def default_stream(device: Any = None) -> Stream:
    check_device(device)
    return _DEFAULT


def current_stream(device: Any = None) -> Stream:
    check_device(device)
    return _current.streams[-1]


def set_stream(stream: Stream | None) -> None:
    _current.streams[-1] = stream or current_stream()


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    with stream or current_stream():
        yield
