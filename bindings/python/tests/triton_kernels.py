"""Kernels in Triton, for the tests and the benchmark set."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(out, x, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=column < columns)


@triton.jit
def matmul(c, a, b, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0)
        right = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def attention(out, q, k, v, scale, TILE: tl.constexpr, WIDTH: tl.constexpr):
    """Causal, with a running maximum and sum so that one tile of keys is held at a time."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    features = tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + rows[:, None] * WIDTH + features)
    peak = tl.full((TILE,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, WIDTH), tl.float32)
    for tile in range(tl.program_id(0) + 1):
        keys = tile * TILE + tl.arange(0, TILE)
        at = keys[:, None] * WIDTH + features
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        mixed = tl.dot(weights.to(tl.float16), tl.load(v + at), mixed * decay[:, None])
        peak, mass = new_peak, mass * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * WIDTH + features, mixed / mass[:, None])


@triton.jit
def own_row(columns, BLOCK: tl.constexpr):
    """The offsets of this program's row, and which of them are in it."""
    column = tl.arange(0, BLOCK)
    return tl.program_id(0) * columns + column, column < columns


@triton.jit
def layer_norm(out, x, gain, bias, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    row = tl.load(x + at, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / columns, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred, 0) / columns + 1e-5)
    column = tl.arange(0, BLOCK)
    tl.store(out + at, normal * tl.load(gain + column, mask=inside) + tl.load(bias + column, mask=inside), mask=inside)


@triton.jit
def swiglu(out, gate, x, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    opening = tl.load(gate + at, mask=inside).to(tl.float32)
    tl.store(out + at, opening * tl.sigmoid(opening) * tl.load(x + at, mask=inside), mask=inside)


@triton.jit
def dropout(out, x, seed, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    tl.store(out + at, tl.where(tl.rand(seed, at) > 0.1, tl.load(x + at, mask=inside) / 0.9, 0), mask=inside)


@triton.jit
def running_sum(out, x, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    tl.store(out + at, tl.cumsum(tl.load(x + at, mask=inside, other=0), 0), mask=inside)


@triton.jit
def quantize(out, scales, x, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    row = tl.load(x + at, mask=inside, other=0)
    scale = tl.max(tl.abs(row), 0) / 127
    tl.store(scales + tl.program_id(0), scale)
    tl.store(out + at, tl.floor(row / scale + 0.5).to(tl.int8), mask=inside)


@triton.jit
def cross_entropy(losses, logits, labels, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    row = tl.load(logits + at, mask=inside, other=-float("inf"))
    peak = tl.max(row, 0)
    chosen = tl.load(logits + tl.program_id(0) * columns + tl.load(labels + tl.program_id(0)))
    tl.store(losses + tl.program_id(0), peak + tl.log(tl.sum(tl.exp(row - peak), 0)) - chosen)


@triton.jit
def count(counts, keys, columns, BLOCK: tl.constexpr):
    at, inside = own_row(columns, BLOCK)
    tl.atomic_add(counts + tl.load(keys + at, mask=inside), 1, mask=inside, sem="relaxed")


TYPES = {
    "softmax": ["*fp32", "*fp32", "i32"],
    "matmul": ["*fp32", "*fp16", "*fp16", "i32", "i32", "i32"],
    "attention": ["*fp32", "*fp16", "*fp16", "*fp16", "fp32"],
}


def build(function, arch, constants, types=None, **options):
    """Compiles ahead of time, with the pointers aligned as those of whole tensors are. `i32:16` is a multiple of 16."""
    types = types or TYPES[function.__name__]
    signature = {name: kind.removesuffix(":16") for name, kind in zip(function.arg_names, types)}
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index, name in enumerate(types) if name[0] == "*" or ":" in name}
    target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
    return triton.compile(ASTSource(function, signature, constants, aligned), target=target, options=options)
