"""Writes the folders of layer dumps that `trace` reads."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import pathlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays
from ._commands import convert
from ._core import Error
from ._running import Note, is_path, warn

if TYPE_CHECKING:
    from . import _keywords as k

_DUMP_NAME = re.compile(r"\d{4,}_[\w.-]*\.(npy|safetensors)", re.ASCII)
# With the number and the extension, that is within the 255 bytes of a file's name.
_LONGEST_NAME = 200
# What .npy has no type for.
_ONLY_IN_SAFETENSORS = ("bfloat16", "float8")


class _Dumps:
    """A folder of one run's tensors, numbered as they come."""

    def __init__(self, folder: k.Path, replace: bool) -> None:
        self.folder = pathlib.Path(folder).absolute()
        self._numbers = itertools.count()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            earlier = sorted(self.folder.iterdir())
            for path in earlier:
                if not (path.is_file() and _DUMP_NAME.fullmatch(path.name)):
                    raise Error(f"{folder} holds {path.name}, which is no recorded tensor; name an empty folder")
            if earlier and not replace:
                raise Error(f"{folder} holds an earlier recording; name another folder, or pass replace=True")
            for path in earlier:
                path.unlink()
        except OSError as error:
            raise Error(f"cannot record into {folder}: {error.strerror}") from None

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
        safe = re.sub(r"[^\w-]+", ".", name, flags=re.ASCII).strip(".")[-_LONGEST_NAME:]
        extension = "safetensors" if any(word in str(tensor.dtype) for word in _ONLY_IN_SAFETENSORS) else "npy"
        convert(tensor, output=self.folder / f"{next(self._numbers):04}_{safe}.{extension}")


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

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def hook(name: str, _module: object, _inputs: object, output: object) -> None:
        dumps.write(name, output)

    with contextlib.ExitStack() as hooks:
        for name, module in modules:
            hooks.enter_context(module.register_forward_hook(functools.partial(hook, name or "output")))
        yield dumps.folder
    if not any(dumps.folder.iterdir()):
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
    feed = {name: np.asarray(convert(x).cpu() if _arrays.is_torch(x) else x) for name, x in inputs.items()}
    try:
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
        values = dict(zip(wanted, session.run(wanted, feed), strict=True))
    except Exception as error:  # Those of protobuf and ONNX Runtime have no common base.
        raise Error(f"cannot run {model if is_path(model) else 'the model'}: {error}") from error
    dumps = _Dumps(folder, replace)
    for name in names:
        dumps.write(name, values[name])
    return [values[name] for name in outputs]
