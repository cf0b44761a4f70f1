"""A layout as a value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._results import Result
from ._running import Call

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import _keywords as k


class Layout(Result):
    """Where a layout puts each element of a shape. It needs no data, and is the result of the command `map`.

    `text` is a name, a tag, a pattern, or text from CuTe, Triton or XLA, which may itself hold the shape and the dtype.
    The object serves wherever a layout's text does, with its own shape and block sizes. It casts nothing.
    """

    shape: list[int]
    dtype: str
    device_shape: list[int]
    bytes: int
    padding_slots: int
    pattern: str

    def __init__(
        self,
        text: str | None = None,
        shape: k.Integers | None = None,
        dtype: k.DType = None,
        **keywords: Unpack[k.MapKeywords],
    ) -> None:
        self._described = {"to": text, "shape": shape, "dtype": dtype}
        super().__init__(Call("map", {}, {**self._described, **keywords}, draws=True))
        # Unlike a name, the pattern has the block sizes of this dtype written out.
        self._as_flag = self.pattern if text else ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._json == other._json

    def __hash__(self) -> int:
        return hash(self._json)

    def __bool__(self) -> bool:
        return True

    def slot_of(self, index: Sequence[int]) -> int:
        """The offset of an element in the device buffer, in elements."""
        return int(Result(Call("map", {}, {**self._described, "index": index})).slot)

    def index_at(self, slot: int) -> tuple[int, ...] | None:
        """The element in a slot, or None for padding."""
        index = Result(Call("map", {}, {**self._described, "slot": slot})).index
        return None if index is None else tuple(index)
