"""Needs a card, and PyTorch built for it. With LAYOUTSCOPE_EXPECT_GPU set, their absence is a failure."""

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
