"""The commands' flags as keywords, for type checkers and editors. The core alone decides which it takes."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from . import _core

Path: TypeAlias = "str | os.PathLike[str]"
Integers: TypeAlias = "str | Sequence[int]"
Number: TypeAlias = "str | float"
Part: TypeAlias = Literal["values", "codes", "scales", "zeros"]
ByteOrder: TypeAlias = Literal["little", "big"]
DType: TypeAlias = Any
"""A name in any framework's spelling, or a dtype of NumPy or PyTorch."""
LayoutText: TypeAlias = Any
"""A name, a tag, a pattern, pasted text, or a Layout."""
Source: TypeAlias = Any
"""An array, the bytes of a file, a path, or a mapping of names to arrays."""


class GuessKeywords(TypedDict, total=False):
    tensor: str
    dtype: DType
    shape: Integers
    format: str


class InputKeywords(GuessKeywords, total=False):
    from_: LayoutText
    offset: int | str
    strides: Integers
    byte_order: ByteOrder


class InfoKeywords(InputKeywords, total=False):
    part: Part
    stats: bool


class ConvertKeywords(InputKeywords, total=False):
    part: Part
    to: LayoutText
    cast: DType
    saturate: bool
    scale: Number
    bias: Number
    fill: Number
    backend: str


class ToleranceKeywords(TypedDict, total=False):
    rtol: float | None
    atol: float | None


class PairKeywords(InputKeywords, ToleranceKeywords, total=False):
    ref_tensor: str
    ref_dtype: DType
    ref_shape: Integers
    ref_format: str
    ref_from: LayoutText
    ref_offset: int | str
    ref_strides: Integers
    ref_byte_order: ByteOrder


class PartKeywords(TypedDict, total=False):
    part: Part
    ref_part: Part


class CompareKeywords(PairKeywords, PartKeywords, total=False):
    fill: Number


class ExplainKeywords(PairKeywords, PartKeywords, total=False):
    restore: Path


class AuditKeywords(ToleranceKeywords, total=False):
    expect: Path
    pairs: Path
    only: str
    ignore: str | Sequence[str]
    adapter: Path
    report: Path
    save: Path
    all: bool


class TraceKeywords(PairKeywords, total=False):
    graph: Path
    ignore: str | Sequence[str]
    noise: float
    report: Path
    all: bool


class MapKeywords(TypedDict, total=False):
    threads: str
    load: int | str
    index: Integers
    slot: int
    all: bool


Function = TypeVar("Function", bound=Callable[..., Any])


def with_help(command: str) -> Callable[[Function], Function]:
    """Ends a function's docstring with the command line's help on each keyword."""

    def add(function: Function) -> Function:
        lines = "".join(f"    {keyword}: {text}\n" for keyword, text in _core.keywords(command).items())
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeywords:\n{lines}"
        return function

    return add
