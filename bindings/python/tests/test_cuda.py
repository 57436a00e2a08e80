"""The stand-in for PyTorch's "cuda" device. Needs Triton and PyTorch."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wavelift
from wavelift import emulator
from wavelift.triton import emulate

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True, scope="module")
def gpu():
    with emulate("gfx90a"):
        yield


def test_results_are_where_their_inputs_are(torch):
    x, host = torch.rand(4, 4, device="cuda"), torch.zeros(4, 4)
    on_device = [x[1:].T, x @ x, *x.max(0), torch.cat([x, x]), x.new_ones(2), torch.empty_like(x), x.softmax(0)]
    on_device += [host.cuda(), host.to(0), host.to(x), host.type_as(x), host.to(device=x.device, dtype=torch.half)]
    on_device += [copy.deepcopy(x), x.half(), x.to(torch.half), torch.ones(0, device=0), x * torch.tensor(2)]
    assert {(each.device, each.is_cuda, each.get_device()) for each in on_device} == {(torch.device("cuda:0"), True, 0)}
    on_host = [host, x.cpu(), x.to("cpu"), x.to(host), torch.ones_like(x, device="cpu"), host.copy_(x), host.view_as(x)]
    assert {(each.device, each.is_cuda) for each in on_host} == {(torch.device("cpu"), False)}
    assert (x.type(), host.type("torch.cuda.HalfTensor").type()) == ("torch.cuda.FloatTensor", "torch.cuda.HalfTensor")


def test_a_move_copies_and_staying_does_not(torch):
    array = np.zeros(2, np.float32)
    host = torch.from_numpy(array)
    for moved in [host.cuda(), host.to("cuda"), *(torch.as_tensor(each, device="cuda") for each in (host, array))]:
        moved += 1
        moved.cpu().add_(1)
        assert moved.tolist() == [1, 1] and not array.any()
        assert moved.cuda() is moved.to("cuda:0") is torch.as_tensor(moved, device="cuda") is moved
    assert host.cpu() is host


def test_gradients_are_where_their_tensors_are(torch):
    seen = []

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return 2 * x

        @staticmethod
        def backward(context, gradient):
            seen.append(gradient.is_cuda)
            return gradient * torch.tensor(2, device="cuda")

    host = torch.ones(3, requires_grad=True)
    weights = torch.ones(3, device="cuda", requires_grad=True)
    Double.apply(host.cuda() * weights)[1:].sum().backward()
    Double.apply(weights).cpu().sum().backward()
    [again] = torch.autograd.grad(Double.apply(weights).sum(), weights)
    assert seen == [True] * 3 and (host.grad.is_cuda, weights.grad.is_cuda, again.is_cuda) == (False, True, True)
    assert (host.grad.tolist(), weights.grad.tolist()) == ([0, 2, 2], [2, 4, 4])
    assert torch.func.grad(lambda x: (x * x).sum())(weights).is_cuda


def test_a_model_moves_trains_and_is_stored(torch):
    model, file = torch.nn.Linear(2, 1).to("cuda"), io.BytesIO()
    optimizer, before = torch.optim.AdamW(model.parameters()), model.weight.detach().clone()
    model(torch.ones(2).cuda()).sum().backward()
    optimizer.step()
    assert model.weight.is_cuda and not torch.equal(model.weight, before)
    torch.save(model.state_dict(), file)
    file.seek(0)
    torch.testing.assert_close(torch.load(file, map_location="cuda")["weight"], model.weight)
    assert not model.cpu().weight.is_cuda and model.cuda().weight.is_cuda


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpoint_recomputes_with_the_same_random_numbers(torch, is_reentrant):
    def forward(x):
        return torch.nn.functional.dropout(x * x)

    x = torch.ones(64, device="cuda", requires_grad=True)
    result = torch.utils.checkpoint.checkpoint(forward, x, use_reentrant=is_reentrant)
    result.sum().backward()
    torch.testing.assert_close(x.grad, 2 * result)


def test_the_default_device_and_other_threads(torch):
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2).weight.is_cuda and not torch.ones(1, device="cpu").is_cuda
    assert not torch.ones(1, pin_memory=True).is_cuda
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: torch.ones(1, device="cuda").is_cuda).result()


def test_seeds_and_generators(torch):
    def draw(seed):
        generator = torch.Generator("cuda").manual_seed(seed)
        assert generator.device.type == "cuda" and isinstance(torch.default_generator, torch.Generator)
        torch.cuda.manual_seed(seed)
        with torch.random.fork_rng():
            forked = torch.rand(2, device="cuda")
        assert torch.equal(forked, torch.rand(2, device="cuda"))
        return forked.tolist(), torch.rand(2, device="cuda", generator=generator).tolist()

    assert draw(1) == draw(1) and all(one != other for one, other in zip(draw(1), draw(2), strict=True))


def test_autocast_is_the_devices_own(torch):
    x, host = torch.ones(2, 2, device="cuda"), torch.ones(2, 2)
    with torch.autocast("cuda"):
        types = [(x @ x).dtype, (x @ x).softmax(0).dtype, (x @ x).sum().dtype, (host @ host).dtype]
    assert types == [torch.float16, torch.float32, torch.float32, torch.float32]
    with torch.autocast("cpu"):
        assert [(x @ x).dtype, (host @ host).dtype] == [torch.float32, torch.bfloat16]


def test_a_norms_gradient_is_summed_in_float32(torch):
    norm = torch.nn.LayerNorm(2, dtype=torch.bfloat16, device="cuda")
    result = norm(torch.ones(65536, 2, dtype=torch.bfloat16, device="cuda"))
    result.sum().backward()
    assert result.dtype == torch.bfloat16 and norm.bias.grad.tolist() == [65536] * 2


def test_a_product_can_be_wider_than_its_factors(torch):
    x, total = torch.full((1, 1), 257.0, dtype=torch.half, device="cuda"), torch.ones(1, 1, device="cuda")
    assert torch.mm(x, x, out_dtype=torch.float32).item() == 257**2
    torch.addmm(total, x, x, out_dtype=torch.float32, alpha=2, out=total)
    assert total.item() == 1 + 2 * 257**2


def test_the_device_describes_itself_and_is_alone(torch):
    properties = torch.cuda.get_device_properties(torch.cuda.current_device())
    assert (properties.gcnArchName, properties.warp_size, torch.cuda.get_device_capability()) == ("gfx90a", 64, (9, 0))
    assert torch.version.hip and torch.cuda.device_count() == 1
    with torch.cuda.device("cuda"), torch.cuda.nvtx.range("step"), torch.cuda.stream(side := torch.cuda.Stream()):
        assert torch.cuda.current_stream() is side
        start, end = side.record_event(), side.record_event()
    assert torch.cuda.current_stream() is torch.cuda.default_stream() and start.elapsed_time(end) >= 0
    for use in [
        lambda: torch.ones(1, device="cuda:1"),
        lambda: torch.ones(1).cuda(1),
        lambda: torch.cuda.set_device(1),
    ]:
        with pytest.raises(RuntimeError, match="cuda:1"):
            use()


def test_flushing_denormals_in_the_host_changes_no_result(torch):
    halves = """define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) {
      %folded = fmul float 0x3810000000000000, 0.5
      %computed = fmul float %x, 0.5
      %second = getelementptr float, ptr addrspace(1) %out, i32 1
      store float %folded, ptr addrspace(1) %out
      store float %computed, ptr addrspace(1) %second
      ret void
    }"""
    out, least = np.zeros(2, np.uint32), np.finfo(np.float32).tiny
    assert torch.set_flush_denormal(True)
    try:
        emulator.launch(wavelift.compile(halves, target="gfx942"), "k", out, least, grid=1, workgroup=1)
    finally:
        torch.set_flush_denormal(False)
    assert out.tolist() == [0x400000, 0x400000]
