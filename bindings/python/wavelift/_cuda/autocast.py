"""The types that a GPU computes in, as with `torch.autocast("cuda")`, for tensors that are really the CPU's."""

from typing import Any

import torch
from torch.nn import functional

_IN_FLOAT32 = frozenset(
    """
    __pow__ __rdiv__ __rpow__ __rtruediv__ acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss
    cosine_similarity cross_entropy cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss
    interpolate kl_div l1_loss layer_norm linalg_matrix_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp
    margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss norm normalize pdist poisson_nll_loss
    pow prod reciprocal renorm rms_norm rsqrt sinh smooth_l1_loss soft_margin_loss softmax softmin softplus sum tan
    triplet_margin_loss
    """.split()  # noqa: SIM905
)
"""The functions behind the float32 lists of `ATen/autocast_mode.h`. The CPU's autocast leaves most of them narrow."""

_SUMMED_IN_FLOAT32 = (torch.layer_norm, torch.group_norm, functional.layer_norm, functional.group_norm)
"""A GPU always sums the gradients of their weights in float32, and the CPU in the weights' own type."""


def call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a function on the device's tensors. The CPU's autocast narrows the same products and convolutions."""
    is_enabled = torch.is_autocast_enabled("cuda")
    if not is_enabled and function in _SUMMED_IN_FLOAT32:
        dtype = (args[0] if args else kwargs["input"]).dtype
        return function(*map(_widened, args), **{name: _widened(value) for name, value in kwargs.items()}).to(dtype)
    if not is_enabled and not torch.is_autocast_enabled("cpu"):
        return function(*args, **kwargs)
    is_explicit = kwargs.get("out") is not None or kwargs.get("dtype") is not None
    if is_enabled and getattr(function, "__name__", "") in _IN_FLOAT32 and not is_explicit:
        args, kwargs = tuple(map(_widened, args)), {name: _widened(value) for name, value in kwargs.items()}
    with torch.autocast("cpu", torch.get_autocast_dtype("cuda"), enabled=is_enabled):
        return function(*args, **kwargs)


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) and value.dtype in (torch.half, torch.bfloat16) else value
