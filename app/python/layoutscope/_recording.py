"""Writes the folders of layer dumps that `trace` reads."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import os
import pathlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays
from ._commands import convert
from ._core import Error
from ._running import Call, Note, is_path, warn

if TYPE_CHECKING:
    from . import _keywords as k

# Lists the files that a recording wrote, which alone may be replaced. Readers of folders pass over hidden files.
_RECORD = ".layoutscope-recording"
# With the number and the extension, that is within the 255 bytes of a file's name.
_MOST_NAME_BYTES = 200
# What .npy has no type for.
_ONLY_IN_SAFETENSORS = ("bfloat16", "float8")


class _Dumps:
    """A folder of one run's tensors, numbered as they come."""

    def __init__(self, folder: k.Path, replace: bool) -> None:
        self.folder = pathlib.Path(folder).absolute()
        self.written = 0
        self._lock = threading.Lock()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            record = self.folder / _RECORD
            ours = set(record.read_text("utf-8", "replace").splitlines() if record.exists() else [])
            self._earlier = sorted(path for path in self.folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            raise Error(f"cannot record into {folder}: {error.strerror}") from None
        for path in self._earlier:
            if path.name not in ours:
                raise Error(f"{folder} holds {path.name}, which is no recorded tensor; name an empty folder")
        if self._earlier and not replace:
            raise Error(f"{folder} holds an earlier recording; name another folder, or pass replace=True")

    def drop_earlier(self) -> None:
        """Not at the start, so that a run which fails at once costs nothing."""
        for path in self._earlier:
            path.unlink(missing_ok=True)
        (self.folder / _RECORD).unlink(missing_ok=True)

    def write(self, name: str, value: Any) -> None:
        """Writes each tensor in `value` at once, so that nothing can change it first."""
        if isinstance(value, Mapping):
            members = list(value.items())
        elif isinstance(value, (list, tuple)):
            members = list(enumerate(value))
        elif dataclasses.is_dataclass(value):
            members = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
        else:
            if _arrays.is_array(value):
                self._write_tensor(name, value)
            return
        members = [(key, member) for key, member in members if member is not None]
        for key, member in members:
            self.write(name if len(members) == 1 else f"{name}.{key}", member)

    def _write_tensor(self, name: str, tensor: Any) -> None:
        if _arrays.is_torch(tensor):
            tensor = tensor.dequantize() if tensor.is_quantized else tensor
            tensor = tensor.detach() if tensor.is_meta else tensor.detach().cpu()
        try:
            _arrays.borrow(tensor)
        except Error as error:
            warn(f"{name} was not recorded: {error}", Note)
            return
        safe = re.sub(r"[^\w-]+", ".", name).strip(".").encode()[-_MOST_NAME_BYTES:].decode(errors="ignore")
        extension = "safetensors" if any(word in str(tensor.dtype) for word in _ONLY_IN_SAFETENSORS) else "npy"
        with self._lock:
            if self.written == 0:
                self.drop_earlier()
            file = f"{self.written:04}_{safe}.{extension}"
            self.written += 1
            with open(self.folder / _RECORD, "a", encoding="utf-8") as record:
                print(file, file=record)
        convert(tensor, output=self.folder / file)


@dataclasses.dataclass
class _Hook:
    """A copy or a pickle of the model takes its hooks along, and those do nothing."""

    write: Callable[[str, Any], None] | None = None
    name: str = ""

    def __call__(self, _module: object, _inputs: object, output: object) -> None:
        if self.write:
            self.write(self.name, output)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Hook, ()


@contextlib.contextmanager
def record(model: Any, folder: k.Path, *, replace: bool = False) -> Iterator[pathlib.Path]:
    """Within the block, writes the output of every module of a PyTorch model, in execution order. It yields the folder.

    The files have names such as `0007_layer1.0.conv1.npy`, and the model's own output is called `output`. Each is
    written when it is made, so in-place operators and modules that are called twice come out right. The folder must be
    new or empty, unless `replace` allows an earlier recording in it to be deleted.
    """
    if not hasattr(model, "named_modules"):
        raise Error(f"expected a torch.nn.Module, but found {type(model).__name__}")
    import torch

    modules = list(model.named_modules())
    if any(isinstance(module, torch.jit.ScriptModule) for _, module in modules):
        raise Error("a TorchScript module runs no hooks; record the module that it was made from")
    dumps = _Dumps(folder, replace)

    write = torch.compiler.disable(dumps.write)
    with contextlib.ExitStack() as undo:
        # Code that has been compiled would not see new hooks. PyTorch 2.6 brought the way to set it aside.
        if hasattr(torch.compiler, "set_stance"):
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        for name, module in modules:
            undo.enter_context(module.register_forward_hook(_Hook(write, name or "output")))
        yield dumps.folder
    if dumps.written == 0:
        dumps.drop_earlier()
        warn(f"nothing was recorded into {folder}; call the model itself inside the block, and not its forward()", Note)


def _activations(graph: Any, inputs: Sequence[str]) -> list[str]:
    """The outputs of nodes, in order, that depend on the inputs' values. The rest are weights and shapes."""
    found = dict.fromkeys(inputs)
    for node in graph.node:
        # The body of an If or a Loop may read any value.
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        if node.op_type not in ("Shape", "Size") and (has_body or any(name in found for name in node.input)):
            found.update(dict.fromkeys(filter(None, node.output)))
    return list(found)[len(inputs) :]


def _to_runtime(value: Any) -> Any:
    import onnx
    import onnxruntime

    if _arrays.is_torch(value):
        value = _arrays.like(None, Call("convert", {"FILE": ("x", value)}, {"backend": "cpu"}).outcome.array)  # type: ignore[arg-type]
    array = np.asarray(value, order="C")
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, code)


def _from_runtime(value: Any) -> Any:
    """Its own conversion gives 8-bit floats as integers, and refuses bfloat16. What is no tensor stays as it is."""
    if not value.is_tensor():
        return value
    if not re.search("bfloat|float[48]|int4", value.data_type()):
        return value.numpy().copy()
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return convert(data, format="raw", dtype=f"onnx:{value.element_type()}", shape=value.shape())


def record_onnx(
    model: Any,
    inputs: Mapping[str, Any],
    folder: k.Path,
    *,
    providers: Sequence[Any] = ("CPUExecutionProvider",),
    replace: bool = False,
) -> list[Any]:
    """Runs an ONNX model in ONNX Runtime, writes the output of every node as `record` does, and returns the model's.

    `model` is a path or an `onnx.ModelProto`, which is not changed. `inputs` are NumPy arrays or PyTorch tensors. It
    needs the packages onnx and onnxruntime, and memory for all the outputs at once.
    """
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if not isinstance(inputs, Mapping):
        raise Error(f"inputs: expected a mapping of names to arrays, but found {type(inputs).__name__}")
    dumps = _Dumps(folder, replace)
    try:
        feed = {name: _to_runtime(value) for name, value in inputs.items()}
        if is_path(model):
            proto = onnx.load(os.fspath(model), load_external_data=False)
            beside = os.path.dirname(os.path.abspath(model))
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", beside)
        else:
            proto = onnx.load_from_string(model.SerializeToString())
        outputs = [output.name for output in proto.graph.output]
        names = _activations(proto.graph, list(feed))
        wanted = list(dict.fromkeys(outputs + names))
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted if name not in outputs)
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=list(providers))
        values = dict(zip(wanted, session.run_with_ort_values(wanted, feed), strict=True))
    except Exception as error:  # Those of protobuf and ONNX Runtime have no common base.
        raise Error(f"cannot run {model if is_path(model) else 'the model'}: {error}") from error
    for name in names:
        dumps.write(name, _from_runtime(values[name]))
    return [_from_runtime(values[name]) for name in outputs]
