import array
import ctypes
import gc
import struct
import sys
import tracemalloc
import types
import weakref

import ml_dtypes
import numpy as np
import pytest

import layoutscope as ls
from layoutscope import _arrays


def test_a_partial_block_is_filled():
    x = np.arange(1, 7, dtype=np.uint8).reshape(1, 3, 1, 2)
    assert ls.convert(x, to="NCHW4").tolist() == [[[[[1, 3, 5, 0], [2, 4, 6, 0]]]]]
    assert ls.convert(x, to="NCHW4", fill=9).ravel().tolist() == [1, 3, 5, 9, 2, 4, 6, 9]


def test_a_device_array_goes_there_and_back(normal):
    x = normal(2, 20, 3, 5)
    device = ls.convert(x, to="NC1HWC0", cast=np.float16)
    padded = np.pad(x.astype(np.float16), [(0, 0), (0, 12), (0, 0), (0, 0)])
    np.testing.assert_array_equal(device, padded.reshape(2, 2, 16, 3, 5).transpose(0, 1, 3, 4, 2), strict=True)
    for source, keywords in [(device, {}), (device.tobytes(), {"dtype": "float16"})]:
        back = ls.convert(source, from_="NC1HWC0", shape=x.shape, **keywords)
        np.testing.assert_array_equal(back, x.astype(np.float16), strict=True)


def read_only(x):
    x.flags.writeable = False
    return x


def field_of_records(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", "f4")])
    records["value"] = x
    return records["value"]


VIEWS = {
    "transposed": lambda x: x.transpose(2, 0, 1),
    "sliced": lambda x: x[1:, ::2, 1:4],
    "reversed": lambda x: x[::-1, :, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "overlapping": lambda x: np.lib.stride_tricks.sliding_window_view(x, 3, axis=2),
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f4")[::-1],
    "unaligned": lambda x: np.frombuffer(b"x" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
    "read-only": read_only,
    "field": field_of_records,
    "empty": lambda x: x[:, :0],
    "scalar": lambda x: x[1, 2, 3],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_is_read(normal, view):
    x = view(normal(4, 6, 8))
    np.testing.assert_array_equal(ls.convert(x, cast="float64"), np.asarray(x, np.float64), strict=True)


NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float4_e2m1fn", "int4"]


@pytest.mark.parametrize("name", [*NARROW, "bool", "int8", "int16", "int32", "int64", "float16", "float64"])
def test_each_dtype_crosses_both_ways(name):
    x = np.array([[0, 1, -2], [3, -4, 6], [1, 1, 2]], np.float32)
    expected = x.astype(getattr(ml_dtypes, name, name))
    made = ls.convert(x, cast=name)
    assert (made.dtype, made.shape, made.tobytes()) == (expected.dtype, (3, 3), expected.tobytes())
    np.testing.assert_array_equal(ls.convert(expected.T, cast="float32"), expected.T.astype(np.float32))


def test_a_dtype_of_ml_dtypes_has_a_byte_order():
    native = np.array([1, -2], ml_dtypes.bfloat16)
    swapped = np.frombuffer(b"\x3f\x80\xc0\x00", native.dtype.newbyteorder(">"))
    assert [ls.convert(x, cast="float32").tolist() for x in (native, swapped)] == [[1, -2], [1, -2]]


def test_the_largest_integers_are_exact():
    assert ls.convert(np.array([2**64 - 1, 1], np.uint64), to="a -> a[::-1]").tolist() == [1, 2**64 - 1]


def test_without_ml_dtypes_the_bits_come_as_void_and_go_back(python):
    program = """
        import sys
        sys.modules["ml_dtypes"] = None
        import numpy as np, layoutscope as ls
        made = ls.convert(np.float32([1, -2]), cast="float8_e4m3fn")
        print(made.dtype, made.tobytes().hex(), ls.convert(made[::-1], cast="float32"))
    """
    assert python(program) == "|V1 38c0 [-2.  1.]"


def test_other_holders_of_elements():
    class OnlyDLPack:
        held = np.int16([[1, 2], [3, 4]]).T

        def __dlpack__(self, **keywords):
            return self.held.__dlpack__(**keywords)

        def __dlpack_device__(self):
            return self.held.__dlpack_device__()

    assert ls.convert(OnlyDLPack()).tolist() == [[1, 3], [2, 4]]
    assert ls.convert([[1, 2], [3, 4]], to="a b -> b a").tolist() == [[1, 3], [2, 4]]
    assert ls.convert(array.array("f", [1.5, 2])).tolist() == [1.5, 2]
    assert ls.convert(bytearray(struct.pack(">3h", 1, 2, 3)), dtype="int16", offset=2, byte_order="big").tolist() == [
        2,
        3,
    ]


class ClaimsToBeOnACard:
    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, *, stream):
        assert stream == 1  # The default one, which the kernels use.
        capsule = np.ones(4).__dlpack__()
        pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 8).value = 2  # The device's type follows the address of the data.
        return capsule


def test_a_tensor_on_a_card_that_cannot_be_used_is_not_read_on_the_host(cli):
    if cli("backends", "--json")["backends"][0]["available"]:
        pytest.skip("there is a card, and test_cuda.py tests it")
    with pytest.raises(ls.Error, match="is on a card, but the cuda backend cannot run here"):
        ls.convert(ClaimsToBeOnACard())


def test_the_input_is_not_copied():
    # A copy of this would take 4 TB.
    huge = np.broadcast_to(np.float32(1), (10**6, 10**6))
    assert ls.info(huge).tensors[0]["shape"] == [10**6, 10**6]


def test_numpy_copies_neither_the_input_nor_the_result(normal):
    x = normal(512, 1024).T
    tracemalloc.start()
    ls.convert(x, cast="bfloat16")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_the_result_is_its_own_and_the_input_is_let_go():
    x = np.arange(4.0)
    made = ls.convert(x)
    made[0] = 9
    assert x[0] == 0
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    assert made.tolist() == [9, 1, 2, 3]


def test_a_changed_array_is_read_again():
    x = np.zeros((2, 2), np.int32)
    ls.convert(x, to="a b -> b a")
    x[0, 1] = 7
    assert ls.convert(x, to="a b -> b a").tolist() == [[0, 0], [7, 0]]


def test_a_cast_warns_of_what_it_destroyed():
    x = np.float32([1, 70000])
    with pytest.warns(ls.CastWarning, match=r"1 of 2 values did not fit float16.*saturate=True") as caught:
        assert ls.convert(x, cast="float16").tolist() == [1, np.inf]
    assert caught[0].filename == __file__
    assert ls.convert(x, cast="float16", saturate=True).tolist() == [1, 65504]
    assert ls.convert(np.uint8([0, 255]), cast="float32", scale="1/255", bias=-1).tolist() == [-1, 0]


def test_output_writes_what_the_command_does(normal, cli, tmp_path):
    x = normal(1, 5, 2, 2)
    np.save("x.npy", x)
    written = ls.convert(x, to="NCHW4", output=tmp_path / "ours.bin").to_dict()
    printed = cli("convert", "x.npy", "--to", "NCHW4", "--backend", "cpu", "-o", "its.bin", "--json")
    assert {**written, "seconds": 0} == {**printed, "seconds": 0}
    assert (tmp_path / "ours.bin").read_bytes() == (tmp_path / "its.bin").read_bytes()
    with pytest.raises(ls.Error, match="inputs are never overwritten"):
        ls.convert("x.npy", output="x.npy")


def test_load_gives_an_array_that_outlives_its_file(tmp_path):
    np.savez("two.npz", a=np.arange(3), b=np.eye(2))
    loaded = ls.load("two.npz", tensor="b")
    assert ls.load((tmp_path / "two.npz").read_bytes(), tensor="a").tolist() == [0, 1, 2]
    assert [tensor["name"] for tensor in ls.info("two.npz").tensors] == ["a", "b"]
    (tmp_path / "two.npz").write_bytes(b"")
    assert loaded.tolist() == [[1, 0], [0, 1]]


def test_load_decodes_gguf_blocks(tmp_path):
    header = b"GGUF" + struct.pack("<IQQQ1sIQIQ", 3, 1, 0, 1, b"w", 1, 32, 8, 0)
    (tmp_path / "m.gguf").write_bytes(header.ljust(64, b"\0") + struct.pack("<e32b", 0.5, *range(-16, 16)))
    assert ls.load("m.gguf", tensor="w").tolist() == [code / 2 for code in range(-16, 16)]
    assert ls.load("m.gguf", tensor="w", part="codes").tolist() == list(range(-16, 16))


def test_load_checks_a_checksum(tmp_path):
    np.savez("a.npz", w=np.frombuffer(b"good", np.uint8))
    with pytest.raises(ls.Error, match="damaged"):
        ls.load((tmp_path / "a.npz").read_bytes().replace(b"good", b"evil"))


@pytest.mark.filterwarnings("error")
def test_bare_bytes_that_start_like_a_format_by_chance_give_no_note():
    for codes in np.random.default_rng(0).integers(0, 256, (500, 64), dtype=np.uint8):
        np.testing.assert_array_equal(ls.convert(codes.tobytes(), dtype="uint8"), codes)


def test_bytes_that_are_left_over_are_a_note():
    with pytest.warns(ls.Note, match="2 are left over"):
        assert ls.convert(b"\1\2\3\4", dtype="uint8", shape=[2], offset=0).tolist() == [1, 2]


X = np.zeros((1, 3, 2, 2), np.float32)


@pytest.mark.parametrize(
    ("x", "keywords", "message"),
    [
        (X, {"to": "NC1HWCO"}, r"^to: .*NC1HWC0"),
        (X, {"from_": "NC1HWCO"}, r"^from_: "),
        (X, {"cast": "float17"}, r"^cast: "),
        (X, {"shape": (1, 3, 2, 3)}, r"(?s)^shape: .*missing.*try: shape='"),
        (X, {"backend": "fpga"}, "unknown backend 'fpga'"),
        (X, {"output": ""}, "the output has no name"),
        (np.zeros((1,) * 13), {"to": "... a -> a ..."}, "the limit is 12"),
        (np.zeros(2, np.complex64), {}, "complex64 is not supported"),
        (np.zeros(2, np.longdouble), {}, "not supported"),
        (np.array(["a"]), {}, "not supported"),
        (np.ma.masked_array([1, 2], [0, 1]), {}, "mask would be ignored"),
        ([[1], [2, 3]], {}, "no array"),
        (None, {}, "expected an array, bytes or a path, but found NoneType"),
        (b"\1\2\3\4", {}, r"^dtype: "),
        (b"", {}, "it is empty"),
        ("absent.npy", {}, "absent.npy: cannot open it"),
        ("a\0b", {}, "NUL"),
        ("\udcff.npy", {}, "cannot open it"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(x, keywords, message):
    with pytest.raises(ls.Error, match=message) as caught:
        ls.convert(x, **keywords)
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cats": "int8"}, "did you mean 'cast'"),
        ({"saturate": "no"}, "only True or False"),
        ({"to": True}, "not take"),
        ({"output": object()}, "but not a object"),
    ],
)
def test_a_wrong_keyword_is_a_type_error(keywords, message):
    with pytest.raises(TypeError, match=message):
        ls.convert(X, **keywords)


def test_a_result_on_a_card_is_made_by_the_package_of_an_array_with_no_namespace(monkeypatch):
    package = types.SimpleNamespace(from_dlpack=lambda exported: ("ours", exported))
    monkeypatch.setitem(sys.modules, "cardpy", package)
    base = type("ndarray", (), {"__module__": "cardpy.core"})
    subclass = type("Mine", (base,), {})
    made = types.SimpleNamespace(on_card=True, exported=lambda _: "capsule")
    assert _arrays.like(subclass(), made) == ("ours", "capsule")
