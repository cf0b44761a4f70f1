"""What the commands return."""

from __future__ import annotations

import functools
import html
import json
from typing import TYPE_CHECKING, Any

from . import _arrays
from ._core import Error
from ._running import Call


class Result:
    """What a command found. It prints as the command does, and each key of the command's JSON is an attribute."""

    def __init__(self, call: Call) -> None:
        self._json = call.outcome.json
        self._text = call.outcome.text.rstrip("\n")
        self._html = call.outcome.html
        self.__dict__.update(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        keys: dict[str, Any] = json.loads(self._json)
        return keys

    def __repr__(self) -> str:
        return self._text

    def __bool__(self) -> bool:
        # Otherwise `assert ls.explain(a, b)` could never fail.
        raise TypeError(f"{type(self).__name__} is neither true nor false; test one of its attributes")

    def _repr_html_(self) -> str:
        return self._html

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...


class Comparison(Result):
    """The result of `compare`. It is true if the tensors are equal."""

    equal: bool
    elements: int
    mismatched: int
    where: str
    worst: list[dict[str, Any]]
    dirty_padding: int

    def __bool__(self) -> bool:
        return self.equal


class Explanation(Result):
    """The result of `explain`. It is true if the verdict is "match". It keeps both inputs alive, for `restore`."""

    verdict: str
    """One of "match", "explained", "partial", "ambiguous" and "unexplained"."""
    summary: str
    candidates: list[dict[str, Any]]

    def __init__(self, call: Call, model: object) -> None:
        super().__init__(call)
        self._call = call
        self._model = model

    def __bool__(self) -> bool:
        return self.verdict == "match"

    def restore(self) -> Any:
        """The other's values in the reference's order and units, as float32 with NaN where it holds none.

        It follows the first candidate, and reads the inputs as they are now. The result is on the host: a PyTorch
        tensor if either input was one, and otherwise a NumPy array.
        """
        self._call.check_inputs_remain()
        made = self._call.outcome.restore()
        if made is None:
            raise Error("there is no mapping to undo")
        return _arrays.like(self._model, made)


class _Paged(Result):
    """A result that has an HTML page. It keeps both inputs alive, since the page is drawn only when first shown."""

    ok: bool
    unpaired: dict[str, list[str]]
    summary: str
    pairs: list[dict[str, Any]]

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._call = call

    def __bool__(self) -> bool:
        return self.ok

    @functools.cached_property
    def _page(self) -> str:
        self._call.check_inputs_remain()
        return self._call.outcome.page() or ""

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 36em; resize: vertical; border: 1px solid #8884; box-sizing: border-box"
        frame = f'<iframe sandbox="allow-same-origin" style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'
        # The verdict is also outside it, since a notebook that is not trusted drops frames.
        return f"<div>{frame}<small>{html.escape(self._text.splitlines()[0])}</small></div>"


class Audit(_Paged):
    """The result of `audit`. It is true if the audit passed."""

    findings: list[dict[str, Any]]


class Trace(_Paged):
    """The result of `trace`. It is true if only noise accumulates."""

    first_bad: str | None
    """The reference's name for the first layer that goes wrong."""
