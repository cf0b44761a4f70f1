"""Needs a card, and PyTorch built for it. With LAYOUTSCOPE_EXPECT_GPU set, their absence is a failure."""

import concurrent.futures
import os

import pytest

import layoutscope as ls

if os.environ.get("LAYOUTSCOPE_EXPECT_GPU"):
    import torch

    assert torch.cuda.is_available(), "PyTorch finds no CUDA device"
else:
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device", allow_module_level=True)

pytestmark = pytest.mark.filterwarnings("ignore::layoutscope.CastWarning")


def same_bits(a, b):
    return a.dtype == b.dtype and torch.equal(a.cpu().view(torch.uint8), b.cpu().view(torch.uint8))


@pytest.mark.parametrize("cast", ["float32", "float16", "bfloat16", "float8_e4m3fn", "int4"])
@pytest.mark.parametrize("to", ["plain", "NHWC", "NC1HWC0"])
def test_a_tensor_is_converted_on_its_card_and_stays_there(to, cast):
    for card in range(torch.cuda.device_count()):
        whole = torch.randn(3, 21, 16, 33, device=f"cuda:{card}", requires_grad=True)
        for x in (whole[:, :, :, 1:], whole.transpose(2, 3)):
            made = ls.convert(x, to=to, cast=cast)
            assert made.device == x.device
            assert same_bits(made, ls.convert(x.cpu(), to=to, cast=cast))
        assert torch.cuda.current_device() == 0


def test_it_waits_for_the_stream_that_makes_the_tensor():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(512, 512, device="cuda")
        torch.cuda._sleep(200_000_000)
        x += 1
        assert ls.convert(x, to="a b -> b a").sum().item() == 512 * 512


def test_a_dropped_result_gives_its_memory_back():
    x = torch.ones(64 << 20, device="cuda")
    ls.convert(x)
    free = torch.cuda.mem_get_info()[0]
    for _ in range(8):
        ls.convert(x)
    assert torch.cuda.mem_get_info()[0] > free - x.nbytes


def test_the_other_calls_take_it_too():
    x = torch.randn(40, 24, device="cuda")
    ls.assert_close(x.half(), x)
    assert torch.equal(ls.explain(x, x.T).restore(), x.cpu())
    with pytest.raises(ls.Error, match="copy it to the host"):
        ls.convert(x, backend="cpu")


@pytest.mark.parametrize("cast", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_every_float32_in_range_is_rounded_as_pytorch_rounds_it(cast):
    dtype = getattr(torch, cast)
    for first in range(-(1 << 31), 1 << 31, 1 << 26):
        x = (torch.arange(1 << 26, dtype=torch.int32, device="cuda") + first).view(torch.float32)
        x = x.where(x.abs() <= torch.finfo(dtype).max, 0)
        assert torch.equal(ls.convert(x, cast=cast).view(torch.uint8), x.to(dtype).view(torch.uint8))


def test_a_transpose_past_four_billion_elements():
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("it needs 20 GiB on the card")
    x = torch.empty(70_001, 65_536, dtype=torch.uint8, device="cuda").random_()
    assert torch.equal(ls.convert(x, to="a b -> b a"), x.T)


def test_empty_expanded_and_single_tensors():
    x = torch.randn(5, 1, 7, device="cuda")
    for view in (x[:0], x.expand(5, 300, 7), x[2, 0, 3]):
        assert torch.equal(ls.convert(view, cast="float16"), view.half())


def test_a_result_too_large_for_the_card_is_an_error_that_harms_nothing():
    x = torch.ones(1, device="cuda")
    with pytest.raises(ls.Error, match="out of GPU memory"):
        ls.convert(x.expand(1 << 20, 1 << 20))
    assert ls.convert(x).item() == 1


def test_threads_share_the_card():
    def converts_rightly(size):
        x = torch.randn(size, 333, device="cuda")
        on_host = ls.convert(x.cpu(), to="a b -> b a", backend="cuda")
        return torch.equal(ls.convert(x, to="a b -> b a"), x.T) and torch.equal(on_host, x.cpu().T)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(pool.map(converts_rightly, range(100, 5000, 50)))


@pytest.mark.parametrize("package", ["cupy", "jax.numpy"])
def test_other_libraries_arrays_stay_on_the_card(package, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    library = pytest.importorskip(package)
    x = torch.randn(40, 24, device="cuda")
    array = library.from_dlpack(x)
    made = ls.convert(array, to="a b -> b a")
    assert type(made) is type(array)
    assert torch.equal(torch.from_dlpack(made), x.T)
    ls.assert_close(array, x)
