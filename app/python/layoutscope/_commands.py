"""The commands that take tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, overload

from . import _arrays
from ._core import Error
from ._keywords import with_help
from ._layout import Layout
from ._results import Audit, Comparison, Explanation, Result, Trace
from ._running import Call

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from . import _keywords as k


def pair(reference: object, other: object) -> Mapping[str, tuple[str, object]]:
    return {"REF": ("reference", reference), "OTHER": ("other", other)}


@overload
def convert(x: k.Source, *, output: None = None, **keywords: Unpack[k.ConvertKeywords]) -> Any: ...
@overload
def convert(x: k.Source, *, output: k.Path, **keywords: Unpack[k.ConvertKeywords]) -> Result: ...
@with_help("convert")
def convert(x: k.Source, *, output: k.Path | None = None, **keywords: Unpack[k.ConvertKeywords]) -> Any:
    """Returns a new array that holds `x` in another layout and dtype, with the layout's device shape.

    A PyTorch tensor gives one, and a CUDA tensor is converted on its card and stays there. Anything else gives a NumPy
    array. With `output`, the array is written to that file instead, and the result describes it.
    """
    stay_on_card = output is None and _arrays.is_on_card(x)
    if not stay_on_card and keywords.get("backend") is None:
        keywords["backend"] = "cpu"  # Even to look for a card would take memory from the caller's own work on it.
    if output == "":
        raise Error("the output has no name")
    call = Call("convert", {"FILE": ("x", x)}, {**keywords, "output": output}, output is not None, stay_on_card)
    made = call.outcome.array
    if made is not None:
        to: Any = keywords.get("to")
        if isinstance(to, Layout) and made.shape != to.device_shape:
            raise Error(f"to: the Layout is for the shape {to.shape}, and this tensor has another")
        return _arrays.like(x, made)
    return Result(call) if call.outcome.json else None


def load(path: k.Source, **keywords: Unpack[k.ConvertKeywords]) -> NDArray[Any]:
    """Reads one tensor of a file or a folder into a NumPy array, in logical order. It takes the keywords of `convert`.

    `tensor` names it where there are several. GGUF blocks are decoded to float32, and `part="values"` decodes any other
    quantised weight. The array does not depend on the file afterwards.
    """
    array: NDArray[Any] = convert(path, **keywords)
    return array


@with_help("info")
def info(path: k.Source, **keywords: Unpack[k.InfoKeywords]) -> Result:
    """Lists the tensors of a file or a folder, as the result's `tensors`."""
    return Result(Call("info", {"FILE": ("x", path)}, keywords, draws=True))


@with_help("guess")
def guess(data: k.Source, **keywords: Unpack[k.GuessKeywords]) -> Result:
    """Ranks readings of bare bytes that have no reference, as the result's `candidates`."""
    return Result(Call("guess", {"FILE": ("x", data)}, keywords, draws=True))


@with_help("compare")
def compare(reference: k.Source, other: k.Source, **keywords: Unpack[k.CompareKeywords]) -> Comparison:
    """Compares two tensors in logical order, and checks the other's padding. Each is an array, bytes or a path."""
    return Comparison(Call("compare", pair(reference, other), keywords, draws=True))


@with_help("explain")
def explain(reference: k.Source, other: k.Source, **keywords: Unpack[k.ExplainKeywords]) -> Explanation:
    """Finds how `other` was made from `reference`: its layout, dtype, scale and faults.

    Each is an array, bytes or a path. The other's bytes need no description.
    """
    call = Call("explain", pair(reference, other), keywords, draws=True)
    return Explanation(call, reference if _arrays.is_torch(reference) else other)


@with_help("audit")
def audit(reference: k.Source, other: k.Source, **keywords: Unpack[k.AuditKeywords]) -> Audit:
    """Checks that every tensor of a checkpoint arrived in its conversion.

    Each is a path, a mapping of names to arrays, or a module that has a `state_dict()`.
    """
    return Audit(Call("audit", pair(reference, other), keywords))


@with_help("trace")
def trace(reference: k.Source, other: k.Source, **keywords: Unpack[k.TraceKeywords]) -> Trace:
    """Finds the first layer at which two runs of a model part, and says why.

    Each is a folder of dumps such as `record` writes, a file, or a mapping of names to arrays in execution order.
    """
    return Trace(Call("trace", pair(reference, other), keywords))
