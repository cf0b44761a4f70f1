import html.parser
import json
import pathlib
import pickle
import typing

import numpy as np
import pytest

import layoutscope as ls
from layoutscope import _core, _keywords


@pytest.fixture
def pair(normal):
    """A matrix, and its transpose without its last rows. Both are saved too."""
    reference = normal(40, 24)
    other = reference.T.copy()
    other[:, 32:] = 0
    np.save("reference.npy", reference)
    np.save("other.npy", other)
    return reference, other


def test_explain_says_what_the_command_does(pair, cli):
    found = ls.explain(*pair)
    assert found.to_dict() == cli("explain", "reference.npy", "other.npy", "--json")
    assert str(found) == cli("explain", "reference.npy", "other.npy")
    assert (found.verdict, found.candidates[0]["faults"], bool(found)) == ("partial", ["missing_values"], False)
    assert ls.explain(pathlib.Path("reference.npy"), "other.npy").summary == found.summary


def test_compare_says_what_the_command_does(pair, cli):
    compared = ls.compare(*pair, from_="a b -> b a", atol=0.5)
    words = ["compare", "reference.npy", "other.npy", "--from", "a b -> b a", "--atol", "0.5"]
    assert compared.to_dict() == cli(*words, "--json")
    assert str(compared) == cli(*words)
    assert compared.mismatched == np.count_nonzero(abs(pair[0][32:]) > 0.5)
    assert not compared
    assert ls.compare(pair[0], pair[0].astype(np.float16))


def test_a_result_is_not_changed_by_its_inputs(pair):
    reference, other = pair[0], pair[0] + 1
    compared = ls.compare(reference, other)
    before = str(compared), compared._repr_html_()
    other[:] = reference
    assert (str(compared), compared._repr_html_()) == before
    assert ls.compare(reference, other).equal
    assert pickle.loads(pickle.dumps(compared)).to_dict() == compared.to_dict()


def test_restore_undoes_bare_bytes(normal):
    x = normal(1, 20, 6, 7)
    found = ls.explain(x, (x.transpose(0, 2, 3, 1) * 2).astype(">f2").tobytes())
    restored = found.restore()
    assert (restored.dtype, restored.shape) == (np.float32, x.shape)
    np.testing.assert_allclose(restored, x, rtol=1e-3, atol=1e-6)
    with pytest.raises(ls.Error, match="no mapping to undo"):
        ls.explain(x, normal(*x.shape)).restore()


@pytest.mark.parametrize("view", [np.transpose, np.flipud, lambda x: np.repeat(x.T, 2, axis=1)[:, ::2]])
def test_the_code_undoes_the_bytes_of_a_view(normal, view):
    x = normal(40, 24)
    names = {}
    exec(ls.explain(x, view(x)).candidates[0]["code"], names)
    np.testing.assert_array_equal(names["undo"](view(x).tobytes()), x)


def test_a_layout_brings_its_shape_and_block_sizes(normal):
    x, layout = normal(40, 24), ls.Layout("FRACTAL_NZ", (40, 24), "int8")
    device = ls.convert(x, to=layout)
    assert device.shape == (1, 3, 16, 32)
    np.testing.assert_array_equal(ls.convert(device, from_=layout), x)
    with pytest.raises(ls.Error, match=r"the Layout is for the shape \[40, 24\]"):
        ls.convert(normal(80, 24), to=layout)
    assert layout == ls.Layout("FRACTAL_NZ", (40, 24), "int8") != ls.Layout("FRACTAL_NZ", (40, 24), "float16")


def test_an_error_blames_the_keyword_of_the_right_side(pair):
    with pytest.raises(ls.Error, match=r"^ref_dtype: "):
        ls.compare(*pair, ref_dtype="float17")


def test_a_result_with_no_verdict_is_not_true(pair):
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(ls.info(pair[0]))


def test_audit_takes_a_mapping_as_it_takes_a_file(normal, cli):
    weights = {f"layers.{i}.weight": normal(16, 24) for i in range(3)}
    converted = {name: weight.astype(np.float16) for name, weight in weights.items()}
    assert ls.audit(weights, converted)
    converted["layers.1.weight"] = converted["layers.1.weight"] * 2
    np.savez("a.npz", **weights)
    np.savez("b.npz", **converted)
    audit = ls.audit(weights, "b.npz", report="page.html")
    assert [pair["reference"] for pair in audit.pairs if not pair["ok"]] == ["layers.1.weight"]
    assert audit.to_dict() == cli("audit", "a.npz", "b.npz", "--json")
    assert str(audit) == cli("audit", "a.npz", "b.npz")
    assert Page(audit).frames == [pathlib.Path("page.html").read_text()]
    assert ls.audit(weights, converted, ignore=["*.1.*"]).ok


def test_a_tensor_that_cannot_be_read_fails_an_audit(normal):
    weights = {"block": {"w": normal(8, 8), "turns": np.ones(4, np.complex64)}, "name": "tiny"}
    other = {"block.w": weights["block"]["w"]}
    assert ls.audit(weights, other).unpaired["reference"] == ["block.turns"]
    assert ls.audit(weights, other, ignore="*.turns").ok
    with pytest.raises(ls.Error, match="holds no tensors"):
        ls.audit({}, other)
    with pytest.raises(ls.Error, match=r"two tensors are called 'block\.w'"):
        ls.audit({**weights, **other}, other)


@pytest.mark.filterwarnings("error")
def test_a_config_in_the_working_folder_is_not_about_a_mapping():
    pathlib.Path("config.json").write_text(
        json.dumps({"quantization_config": {"quant_method": "gptq", "bits": []}})[:-1]
    )
    codes = {"a.weight": np.arange(64, dtype=np.int8).reshape(8, 8)}
    assert ls.audit(codes, codes).ok


def test_trace_takes_a_mapping_in_its_own_order(normal, cli):
    def run(gain):
        layers, x = {}, start
        for name, weight in zip(["stem", "middle", "head"], weights, strict=True):
            layers[name] = x = np.tanh(x @ weight / 8) * (gain if name == "middle" else 1)
        return layers

    start, weights = normal(16, 64), [normal(64, 64) for _ in range(3)]
    assert ls.trace(run(1), run(1))
    np.savez("a.npz", **run(1))
    np.savez("b.npz", **run(2))
    traced = ls.trace(run(1), run(2))
    assert (traced.first_bad, bool(traced)) == ("middle", False)
    assert (traced.to_dict(), str(traced)) == (cli("trace", "a.npz", "b.npz", "--json"), cli("trace", "a.npz", "b.npz"))
    assert "middle" in Page(traced).frames[0]


def test_a_layout_is_the_result_of_map(cli):
    layout = ls.Layout("FRACTAL_NZ", shape=(20, 24), dtype="float16")
    words = ["map", "--to", "FRACTAL_NZ", "--shape", "20,24", "--dtype", "float16"]
    assert (layout.to_dict(), str(layout)) == (cli(*words, "--json"), cli(*words))
    assert (layout.device_shape, layout.padding_slots) == ([2, 2, 16, 16], 1024 - 480)
    assert layout.slot_of((17, 18)) == 512 + 256 + 16 + 2
    assert (layout.index_at(786), layout.index_at(1023)) == ((17, 18), None)
    assert ls.convert(np.arange(480, dtype=np.float16).reshape(20, 24), to=layout).ravel()[786] == 17 * 24 + 18


class Page(html.parser.HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.texts, self.frames = [], [], []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.frames += [value for name, value in attributes if name == "srcdoc"]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_result_draws_its_words_and_three_pictures(pair):
    found = ls.explain(*pair)
    assert any(found.summary in text for text in Page(found).texts)
    assert Page(found).tags.count("img") == 3
    assert Page(ls.compare(pair[0], pair[0] + 1)).tags.count("img") == 3
    assert "img" not in Page(ls.compare(np.zeros(0), np.zeros(0))).tags


def test_a_layout_draws_each_element_on_both_sides():
    page = Page(ls.Layout("a b -> b a", shape=(2, 3), dtype="int8"))
    assert [text for text in page.texts if text.isdigit()][:12] == list("012345" + "031425")


def test_a_large_layout_is_drawn_small():
    layout = ls.Layout("FRACTAL_NZ", shape=(11008, 4096), dtype="float16")
    assert len(layout._repr_html_()) < 1_000_000
    assert any("smaller shape" in text for text in Page(layout).texts)


def test_names_stay_text(normal):
    tensors = {'"><script>alert(1)</script>': normal(4, 4)}
    assert "script" not in Page(ls.info(tensors)).tags
    audit = Page(ls.audit(tensors, tensors))
    assert audit.tags == ["div", "iframe", "small"]
    assert "<script" not in audit.frames[0]


@pytest.mark.parametrize(
    ("command", "explicit"),
    [
        ("audit", []),
        ("compare", []),
        ("convert", ["output"]),
        ("explain", []),
        ("guess", []),
        ("info", []),
        ("map", ["to", "shape", "dtype"]),
        ("trace", []),
    ],
)
def test_the_typed_keywords_are_the_flags(command, explicit):
    typed = typing.get_type_hints(getattr(_keywords, f"{command.title()}Keywords"))
    assert sorted([*typed, *explicit]) == sorted(_core.keywords(command))


def test_every_name_has_a_docstring():
    assert [name for name in ls.__all__ if not getattr(ls, name).__doc__] == []
    assert "ref_dtype: How to read the bytes" in ls.compare.__doc__
