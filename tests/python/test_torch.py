import copy

import numpy as np
import pytest

import layoutscope as ls

torch = pytest.importorskip("torch", reason="PyTorch is not installed: build/venv/bin/pip install torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_a_tensor_gives_a_tensor_of_each_dtype(name):
    dtype = getattr(torch, name)
    x = torch.rand(5, 7) * 99 + 1
    made = ls.convert(x.T, cast=dtype)
    assert (made.dtype, made.is_contiguous()) == (dtype, True)
    assert torch.equal(made.float(), x.T.to(dtype).float())
    assert torch.equal(ls.convert(made[::2].T, cast="float32"), made[::2].T.float())


def test_any_view_is_read():
    x = torch.randn(2, 4, 3, 5, requires_grad=True)
    negated = torch.complex(x, x).conj().imag
    for view in (x, x * 2, nn.Parameter(x), x[:, :1].expand(x.shape), x[1, 2, 1, 3], x[:0], negated):
        assert torch.equal(ls.convert(view), view)
    with torch.inference_mode():
        last = x.contiguous(memory_format=torch.channels_last)
        assert torch.equal(ls.convert(last, to="NHWC"), x.permute(0, 2, 3, 1))


def test_a_tensor_is_not_copied():
    huge = torch.ones(1, dtype=torch.bfloat16, requires_grad=True).expand(10**6, 10**6)
    assert ls.info(huge).tensors[0]["dtype"] == "bfloat16"


def test_4_bit_results_come_packed():
    x = torch.tensor([[1.0, 2, -1, 6], [0, 0.5, 3, 4]])
    codes = ls.convert(x.int(), cast="int4")
    assert codes.tolist() == [[0x21, 0x6F], [0x00, 0x43]]
    assert torch.equal(ls.convert(codes, dtype="int4", cast="int32"), x.int())
    floats = ls.convert(x, cast="float4_e2m1fn")
    assert floats.dtype == torch.float4_e2m1fn_x2
    assert torch.equal(ls.convert(floats[1:], cast="float32"), x[1:])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.eye(2).to_sparse(), "to_dense"),
        (lambda: torch.empty(2, device="meta"), "no values"),
        (lambda: torch.ones(2, dtype=torch.complex64), "view_as_real"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8), "dequantize"),
        (lambda: torch._subclasses.FakeTensorMode().from_tensor(torch.ones(2)), "does not hold its own"),
        (nn.UninitializedParameter, "does not hold its own"),
    ],
)
def test_a_tensor_with_no_plain_elements_is_refused(make, message):
    with pytest.raises(ls.Error, match=message):
        ls.convert(make())


def test_a_tensor_whose_memory_was_freed_is_not_read():
    x = torch.randn(32, 48)
    other = x.T.contiguous()
    found = ls.explain(x, other)
    assert torch.equal(found.restore(), x)
    other.untyped_storage().resize_(0)
    with pytest.raises(ls.Error, match="resized or freed"):
        found.restore()
    with pytest.raises(ls.Error, match="freed"):
        ls.convert(other)


def test_flushing_subnormals_does_not_change_a_result():
    tiny = np.uint32([1 << 16] * 64).view(np.float32)
    torch.set_flush_denormal(True)
    try:
        assert ls.convert(tiny, cast="float64", scale=2.0**133).tolist() == [1] * 64
        assert not ls.compare(tiny, np.zeros_like(tiny)).equal
        assert (torch.from_numpy(tiny) * 2**20).sum() == 0
    finally:
        torch.set_flush_denormal(False)


def test_audit_takes_a_module_or_its_state():
    model = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.Linear(32, 8))
    torch.save({name: x.half() if x.is_floating_point() else x for name, x in model.state_dict().items()}, "half.pt")
    assert ls.audit(model.state_dict(), "half.pt").ok
    with torch.no_grad():
        model[2].weight *= 3
    assert [pair["reference"] for pair in ls.audit(model, "half.pt").pairs if not pair["ok"]] == ["2.weight"]


class Reusing(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        return {"a": self.relu(self.linear(self.relu(self.linear(x)))), "b/../c": (x, None, 3)}


def test_record_keeps_each_output_as_it_was_made():
    model, x = Reusing(), torch.randn(4, 8)
    with ls.record(model, "runs/one") as folder:
        model(x)
    model(x)
    files = sorted(folder.glob("0*"))
    names = ["0000_linear", "0001_relu", "0002_linear", "0003_relu", "0004_output.a", "0005_output.b.c.0"]
    assert [file.name for file in files] == [f"{name}.npy" for name in names]
    first = model.linear(x)
    second = model.linear(first.relu())
    for file, expected in zip(files, [first, first.relu(), second, second.relu(), second.relu(), x], strict=True):
        np.testing.assert_array_equal(np.load(file), expected.detach().numpy())


def test_record_keeps_bfloat16():
    model, x = nn.Linear(4, 4).bfloat16(), torch.randn(2, 4).bfloat16()
    with ls.record(model, "run") as folder:
        y = model(x)
    assert ls.info(folder / "0000_output.safetensors").tensors[0]["dtype"] == "bfloat16"
    ls.assert_close(folder / "0000_output.safetensors", y, rtol=0, atol=0)


def test_record_removes_its_hooks_after_an_exception():
    model = Reusing()
    with pytest.raises(RuntimeError), ls.record(model, "run") as folder:
        model(torch.zeros(3))
    model(torch.zeros(8))
    assert list(folder.iterdir()) == []


def test_record_says_what_it_left_out():
    model = nn.Identity()
    with pytest.warns(ls.Note) as notes, ls.record(model, "run"):
        model(torch.ones(2, dtype=torch.complex64))
    assert [str(note.message)[:20] for note in notes] == ["output was not recor", "nothing was recorded"]


def test_a_run_that_fails_at_once_leaves_the_earlier_recording():
    model = Reusing()
    with ls.record(model, "run") as folder:
        model(torch.zeros(8))
    with pytest.raises(RuntimeError), ls.record(model, "run", replace=True):
        model(torch.zeros(3))
    assert len(list(folder.glob("0*"))) == 6


def test_a_copy_of_the_model_records_nothing():
    model = nn.Linear(2, 2)
    with ls.record(model, "run") as folder:
        twin = copy.deepcopy(model)
        torch.save(model, "model.pt")
        model(torch.zeros(2))
    twin(torch.zeros(2))
    assert len(list(folder.glob("0*"))) == 1


def test_record_sees_into_a_model_that_was_compiled_and_has_run():
    model = torch.compile(nn.Sequential(nn.Linear(2, 2), nn.ReLU()), backend="eager")
    model(torch.zeros(2))
    with ls.record(model, "run") as folder:
        model(torch.zeros(2))
    assert len(list(folder.glob("0*"))) == 4


def test_record_lets_vmap_run():
    model = nn.Linear(2, 2)
    with pytest.warns(ls.Note, match="recorded"), ls.record(model, "run"):
        assert torch.vmap(model)(torch.zeros(3, 2)).shape == (3, 2)


def test_a_training_checkpoint_passes_against_its_own_file():
    model = nn.Linear(4, 4)
    optimiser = torch.optim.Adam(model.parameters())
    model(torch.randn(4)).sum().backward()
    optimiser.step()
    checkpoint = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "epoch": 3}
    torch.save(checkpoint, "all.pt")
    assert ls.audit(checkpoint, "all.pt").ok


def test_scalars_with_gradients_are_members():
    x = torch.randn(4, dtype=torch.bfloat16, requires_grad=True)
    ls.assert_close([x.sum(), x.mean()], [x.sum(), x.mean()])
