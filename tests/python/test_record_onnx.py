import os
import pathlib

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import layoutscope as ls

X = {"x": np.float32([[1, -2]])}


def dumps_in(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def model_of(weight=((1, 2), (3, 4))):
    nodes = [
        make_node("Transpose", ["w"], ["weight"]),
        make_node("MatMul", ["x", "weight"], ["/../fc/MatMul:0"]),
        make_node("Shape", ["x"], ["shape"]),
        make_node("Neg", ["/../fc/MatMul:0"], ["n" * 300]),
        make_node("Reshape", ["n" * 300, "shape"], ["y"]),
    ]
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2]) for name in "xy")
    graph = onnx.helper.make_graph(nodes, "g", [x], [y], [onnx.numpy_helper.from_array(np.float32(weight), "w")])
    return onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 18)])


def cast_through(name):
    nodes = [
        make_node("Cast", ["x"], ["狭"], to=getattr(onnx.TensorProto, name)),
        make_node("Cast", ["狭"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2]) for name in "xy")
    graph = onnx.helper.make_graph(nodes, "g", [x], [y])
    return onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 21)])


@pytest.mark.parametrize(("name", "dtype"), [("BFLOAT16", "bfloat16"), ("FLOAT8E4M3FN", "float8_e4m3fn")])
def test_narrow_floats_keep_their_dtype(name, dtype):
    ls.record_onnx(cast_through(name), X, "run")
    dump = ls.load("run/0000_狭.safetensors")
    assert (dump.dtype.name, dump.astype(float).tolist()) == (dtype, [[1, -2]])
    assert len(ls.info("run").tensors) == 2


def test_files_that_only_look_like_a_recording_are_never_deleted():
    os.mkdir("run")
    np.save("run/20240105_embeddings.npy", 1)
    with pytest.raises(ls.Error, match="no recorded tensor"):
        ls.record_onnx(model_of(), X, "run", replace=True)
    assert dumps_in("run") == ["20240105_embeddings.npy"]


def test_it_writes_each_activation_in_order_under_a_safe_name():
    model = model_of()
    assert ls.record_onnx(model, X, "run")[0].tolist() == [[3, 5]]
    written = {name: np.load(f"run/{name}").tolist() for name in dumps_in("run")}
    assert written == {"0000_fc.MatMul.0.npy": [[-3, -5]], f"0001_{'n' * 200}.npy": [[3, 5]], "0002_y.npy": [[3, 5]]}
    assert model == model_of()


def test_it_finds_weights_beside_the_model():
    os.mkdir("model")
    onnx.save(model_of(), "model/m.onnx", save_as_external_data=True, size_threshold=0)
    assert ls.record_onnx("model/m.onnx", X, "run")[0].tolist() == [[3, 5]]


def test_an_earlier_recording_is_replaced_only_when_asked():
    ls.record_onnx(cast_through("FLOAT16"), X, "run")
    os.mkdir("run/.ipynb_checkpoints")
    with pytest.raises(ls.Error, match="replace=True"):
        ls.record_onnx(model_of(), X, "run")
    with pytest.raises(ls.Error, match="cannot run the model"):
        ls.record_onnx(model_of(), {"wrong": X["x"]}, "run", replace=True)
    assert dumps_in("run") == ["0000_狭.npy", "0001_y.npy"]
    ls.record_onnx(model_of(), X, "run", replace=True)
    assert sorted(name[:4] for name in dumps_in("run")) == ["0000", "0001", "0002"]


def test_other_files_are_never_deleted():
    ls.record_onnx(model_of(), X, "run")
    pathlib.Path("run/notes.txt").write_text("mine")
    with pytest.raises(ls.Error, match=r"notes\.txt, which is no recorded tensor"):
        ls.record_onnx(model_of(), X, "run", replace=True)
    assert len(dumps_in("run")) == 4
    with pytest.raises(ls.Error, match="cannot record into"):
        ls.record_onnx(model_of(), X, "run/notes.txt")


def test_a_file_that_is_no_model_is_an_error():
    pathlib.Path("m.onnx").write_bytes(b"\xff" * 9)
    with pytest.raises(ls.Error, match=r"cannot run m\.onnx"):
        ls.record_onnx("m.onnx", X, "run")
