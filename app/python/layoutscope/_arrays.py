"""Adapters between each framework's arrays and the core's. PyTorch is used only if the caller has imported it."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._core import Error

# DLPack's numbers.
_CPU = 1
_CUDA_DEVICES = (2, 13)
_DEFAULT_STREAM = 1

_PACKED_FLOAT4 = "float4_e2m1fn_x2"


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def is_on_card(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return False
    if is_torch(value):
        # ROCm's tensors also call themselves cuda.
        return bool(value.is_cuda and sys.modules["torch"].version.cuda)
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _CUDA_DEVICES


def borrow(value: Any, stay_on_card: bool = False) -> _core.Borrowed:
    """The elements where they lie. Those on another device are copied to the host, unless they may stay."""
    if is_torch(value):
        return _borrow_torch(value, stay_on_card)
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return _borrow_numpy(value)
    if stay_on_card:
        return _core.Borrowed(value.__dlpack__(stream=_DEFAULT_STREAM))
    if value.__dlpack_device__()[0] == _CPU:
        return _core.Borrowed(value)
    return _core.Borrowed(value.__dlpack__(dl_device=(_CPU, 0), copy=True))


def contiguous(value: Any) -> Any:
    """An array whose elements lie in row-major order, or anything else as it is."""
    if is_torch(value):
        return value.contiguous() if value.layout is sys.modules["torch"].strided else value
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        return value.copy()
    return value


@functools.lru_cache(maxsize=64)
def _type_and_bits(dtype: np.dtype[Any]) -> tuple[str, np.dtype[Any]]:
    """The core's name for a dtype, and integers of its width, which every version of NumPy can export."""
    if dtype.kind in "cmMOSTU" or dtype.names or dtype.itemsize not in (1, 2, 4, 8):
        raise Error(f"the dtype {dtype} is not supported")
    name = dtype.str if dtype.type.__module__ != "ml_dtypes" else ">" * (dtype.byteorder == ">") + dtype.name
    return name, np.dtype(f"i{dtype.itemsize}")


def _borrow_numpy(value: object) -> _core.Borrowed:
    if type(value) is np.ndarray:
        array = value
    elif hasattr(value, "mask") and np.ma.is_masked(value):
        raise Error("a masked array's mask would be ignored; pass its filled() or its data")
    else:
        try:
            array = np.asarray(value)
        except (RuntimeError, TypeError, ValueError) as error:
            raise Error(f"it is no array: {error}") from None
        if array.dtype == object and not isinstance(value, np.ndarray):
            raise Error(f"expected an array, bytes or a path, but found {type(value).__name__}")
    name, bits = _type_and_bits(array.dtype)
    if not array.flags.c_contiguous and any(stride % bits.itemsize for stride in array.strides):
        array = array.copy()  # A field of a packed record. The core counts strides in elements.
    return _core.Borrowed(array.view(bits), (array.dtype.metadata or {}).get("layoutscope", name))


def _torch_bits(size: int) -> Any:
    return getattr(sys.modules["torch"], f"int{8 * size}")


def _borrow_torch(tensor: Any, stay_on_card: bool) -> _core.Borrowed:
    torch = sys.modules["torch"]
    if tensor.is_quantized:
        raise Error("a quantized tensor is not read in place; pass its dequantize() or its int_repr()")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise Error("a sparse or nested tensor has no strides; pass its to_dense() or its to_padded_tensor()")
    if tensor.is_meta:
        raise Error("a tensor on the meta device has no values")
    if tensor.is_complex():
        raise Error(f"the dtype {tensor.dtype} is not supported; pass torch.view_as_real() of it")
    # Such a subclass, as DTensor or FakeTensor, may have no memory of its own.
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or torch.nn.parameter.is_lazy(tensor):
        raise Error(f"a {type(tensor).__name__} does not hold its own elements; pass a plain tensor")
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise Error("a tensor inside vmap or grad does not hold its own elements")
    if (tensor.is_cpu or tensor.is_cuda) and tensor.untyped_storage().nbytes() == 0 and tensor.numel() > 0:
        raise Error("its memory has been freed")
    name = str(tensor.dtype).removeprefix("torch.")
    packed = name == _PACKED_FLOAT4
    if not stay_on_card and not tensor.is_cpu:
        tensor = tensor.detach().cpu()
    bits = tensor.detach().resolve_neg().view(_torch_bits(tensor.element_size()))
    if not stay_on_card:
        try:
            capsule = torch.utils.dlpack.to_dlpack(bits)
        except RuntimeError as error:
            raise Error(f"PyTorch does not give its elements: {error}") from None
        return _core.Borrowed(capsule, name.removesuffix("_x2"), packed)
    with torch.cuda.device(tensor.device):
        return _core.Borrowed(bits.__dlpack__(stream=_DEFAULT_STREAM), name.removesuffix("_x2"), packed)


def like(model: Any, made: _core.Made) -> Any:
    """The result as an array of the model's kind. Anything on the host but PyTorch's gives NumPy's."""
    if is_torch(model):
        return _as_torch(made)
    if not made.on_card:
        return _as_numpy(made)
    exported = made.exported(True)
    if hasattr(model, "__array_namespace__"):
        return model.__array_namespace__().from_dlpack(exported)
    # CuPy's arrays name no namespace, but their package has the function.
    for kind in type(model).__mro__:
        package = sys.modules.get(kind.__module__.partition(".")[0])
        if package is not None and hasattr(package, "from_dlpack"):
            return package.from_dlpack(exported)
    return exported


@functools.cache
def _numpy_dtype(name: str, size: int) -> np.dtype[Any]:
    if name == "bool" or hasattr(np, name):
        return np.dtype(name)
    try:
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return dtype
    except (ImportError, AttributeError):
        return np.dtype(f"V{size}", metadata={"layoutscope": name})


def _as_numpy(made: _core.Made) -> NDArray[Any]:
    array = np.asarray(made.exported(False))
    if made.bits == 4:
        array = np.stack([array & 15, array >> 4], axis=1).ravel()[: math.prod(made.shape)].reshape(made.shape)
    return array.view(_numpy_dtype(made.dtype, array.itemsize))


def _as_torch(made: _core.Made) -> Any:
    torch = sys.modules["torch"]
    exported = made.exported(False)
    tensor = torch.from_dlpack(exported) if made.on_card else torch.from_numpy(np.asarray(exported))
    if made.bits != 4:
        if not hasattr(torch, made.dtype):
            raise Error(f"PyTorch {torch.__version__} has no {made.dtype}")
        return tensor.view(getattr(torch, made.dtype))
    shape = made.shape
    if shape and shape[-1] % 2 == 0:
        tensor = tensor.view(*shape[:-1], shape[-1] // 2)
    return tensor.view(getattr(torch, f"{made.dtype}_x2", torch.uint8))
