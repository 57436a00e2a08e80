"""Makes Triton's autotuner choose without timing, which would be slow here and say nothing of a GPU."""

import contextlib
import math
from collections.abc import Callable
from typing import Any
from unittest import mock

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, OutOfResources

_QUANTILES = 3
"""The tuner takes a median and two others for each config."""


def replace(undo: contextlib.ExitStack, choice: str | int, count: Callable[[Callable[[], None]], int]) -> None:
    """`count` gives the instructions that a function's launches execute."""
    prune = Autotuner.prune_configs

    def prune_and_rotate(tuner: Any, kwargs: dict[str, Any]) -> list[Any]:
        tuner._has_chosen = False
        configs = list(prune(tuner, kwargs))
        first = choice % len(configs) if isinstance(choice, int) and configs else 0
        return configs[first:] + configs[:first]

    def do_bench(run: Callable[[], None], quantiles: object) -> list[float]:
        return [count(run)] * _QUANTILES

    replacements: dict[str, object] = {"prune_configs": prune_and_rotate, "check_disk_cache": _skip_disk_cache}
    # A property goes before the timer that a tuner has been given or has cached.
    replacements |= {"do_bench": property(lambda _: do_bench)} if choice == "all" else {"_bench": _take_if_it_fits}
    for name, replacement in replacements.items():
        undo.enter_context(mock.patch.object(Autotuner, name, replacement))


def _skip_disk_cache(tuner: Any, key: object, configs: object, tune: Callable[[], None]) -> bool:
    """The key of a tuning on disk has only the target, so a real GPU would take this choice for its own."""
    tune()
    return False


def _take_if_it_fits(tuner: Any, *arguments: Any, config: Any, **meta: Any) -> list[float]:
    """Compiles and loads configs until one succeeds. Nothing runs."""
    if tuner._has_chosen:
        return [math.inf] * _QUANTILES
    if twice := meta.keys() & config.kwargs.keys():
        raise ValueError(f"both the call and the autotuner's config set {', '.join(sorted(twice))}")
    meta |= config.all_kwargs()
    if config.pre_hook:
        config.pre_hook(tuner.nargs | meta)
    try:
        if kernel := tuner.fn.run(*arguments, **meta | {"warmup": True}):
            _ = kernel.run  # Loads it, or raises what that raised before.
    except (OutOfResources, CompileTimeAssertionFailure):
        return [math.inf] * _QUANTILES
    tuner._has_chosen = True
    return [0.0] * _QUANTILES
