"""For tests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _arrays
from ._core import Error
from ._results import Comparison, Result
from ._running import Call

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import _keywords as k


def assert_close(
    actual: k.Source, expected: k.Source, *, msg: str | None = None, **keywords: Unpack[k.CompareKeywords]
) -> None:
    """Raises an AssertionError that says what happened to `actual`, unless `compare` finds it equal to `expected`.

    Both may also be mappings or sequences of tensors. It takes the keywords of `compare`, with `expected` as the
    reference, and `msg` goes before the explanation. Dtypes and axes of size 1 may differ, and NaN equals NaN.
    """
    __tracebackhide__ = True
    if failure := _failure(actual, expected, keywords, ""):
        raise AssertionError(failure if msg is None else f"{msg}\n{failure}")


def _members(value: object, keywords: Mapping[str, object]) -> Mapping[Any, object] | None:
    """None for what is one tensor."""
    if isinstance(value, Mapping):
        return None if keywords.get("tensor") or keywords.get("ref_tensor") else value
    if isinstance(value, (list, tuple)) and not _is_numbers(value):
        return dict(enumerate(value))
    return None


def _is_numbers(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_is_numbers, value))
    return isinstance(value, (int, float)) or (_arrays.is_array(value) and getattr(value, "ndim", None) == 0)


def _failure(actual: object, expected: object, keywords: Mapping[str, object], place: str) -> str | None:
    prefix = f"at {place}: " if place else ""
    found, wanted = _members(actual, keywords), _members(expected, keywords)
    if found is not None and wanted is not None:
        if found.keys() != wanted.keys():
            lacking, extra = [key for key in wanted if key not in found], [key for key in found if key not in wanted]
            return f"{prefix}the members differ: {lacking} are missing, and {extra} are not expected"
        failures = (_failure(found[key], wanted[key], keywords, f"{place}[{key!r}]") for key in wanted)
        return next(filter(None, failures), None)
    if actual is None or expected is None:
        return None if actual is expected else f"{prefix}only one of the two is None"
    failure = _difference(actual, expected, keywords)
    return failure and prefix + failure


def _difference(actual: object, expected: object, keywords: Mapping[str, object]) -> str | None:
    files = {"REF": ("expected", expected), "OTHER": ("actual", actual)}
    try:
        comparison = Comparison(Call("compare", files, keywords))
        if comparison.equal:
            return None
        figures = str(comparison)
    except Error as error:
        if "the logical shapes differ" not in str(error):
            raise
        figures = str(error)
    try:
        found = Result(Call("explain", files, {**keywords, "fill": None}))
    except Error:
        return figures  # As when only one side has elements.
    # A search allows for what a comparison does not, such as a reshaping.
    return figures if found.verdict == "match" else f"{found.summary}\n\n{figures}"
