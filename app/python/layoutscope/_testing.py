"""For tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._core import Error
from ._results import Comparison, Result
from ._running import Call

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import _keywords as k


# Errors below this, against whole numbers, are taken to come from arithmetic.
_SLIGHT_ERROR = 1e-2


def assert_close(
    actual: k.Source,
    expected: k.Source,
    *,
    msg: str | Callable[[str], str] | None = None,
    **keywords: Unpack[k.CompareKeywords],
) -> None:
    """Raises an AssertionError that says what happened to `actual`, unless `compare` finds it equal to `expected`.

    Two mappings or two sequences are compared member by member. It takes the keywords of `compare`, with `expected` as
    the reference. `msg` goes before the explanation, or is a function of it. Dtypes and axes of size 1 may differ, and
    NaN equals NaN. If `expected` holds only whole numbers, they must be met exactly unless `atol` is given.
    """
    __tracebackhide__ = True
    if failure := _failure(actual, expected, keywords, ""):
        raise AssertionError(msg(failure) if callable(msg) else failure if msg is None else f"{msg}\n{failure}")


def _members(value: object, keywords: Mapping[str, object]) -> Mapping[Any, object] | None:
    """None for what is no container."""
    if isinstance(value, Mapping):
        return None if keywords.get("tensor") or keywords.get("ref_tensor") else value
    return dict(enumerate(value)) if isinstance(value, (list, tuple)) else None


def _is_numbers(value: object) -> bool:
    return all(map(_is_numbers, value)) if isinstance(value, (list, tuple)) else isinstance(value, (int, float))


def _failure(actual: object, expected: object, keywords: Mapping[str, object], place: str) -> str | None:
    prefix = f"at {place}: " if place else ""
    found, wanted = _members(actual, keywords), _members(expected, keywords)
    if found is not None and wanted is not None and isinstance(actual, Mapping) == isinstance(expected, Mapping):
        if found.keys() != wanted.keys():
            lacking, extra = [key for key in wanted if key not in found], [key for key in found if key not in wanted]
            return f"{prefix}the members differ: {lacking} are missing, and {extra} are not expected"
        failures = (_failure(found[key], wanted[key], keywords, f"{place}[{key!r}]") for key in wanted)
        return next(filter(None, failures), None)
    # Beside an array, a list of Python's numbers stands for one.
    if (found is not None and not _is_numbers(actual)) or (wanted is not None and not _is_numbers(expected)):
        return f"{prefix}a {type(actual).__name__} is not a {type(expected).__name__}"
    if actual is None or expected is None:
        return None if actual is expected else f"{prefix}only one of the two is None"
    if place and isinstance(actual, str) and isinstance(expected, str):
        return None if actual == expected else f"{prefix}{actual!r} is not {expected!r}"
    try:
        failure = _difference(actual, expected, keywords)
    except Error as error:
        raise Error(f"{prefix}{error}") from None
    return failure and prefix + failure


def _difference(actual: object, expected: object, keywords: Mapping[str, object]) -> str | None:
    files = {"REF": ("expected", expected), "OTHER": ("actual", actual)}
    try:
        comparison = Comparison(Call("compare", files, keywords))
        if comparison.equal:
            return None
        figures = str(comparison)
        if comparison.tolerance == "exact" and 0 < float(comparison.max_abs_error) < _SLIGHT_ERROR:
            advice = (
                "`expected` holds only whole numbers, so they must be met exactly; to allow for rounding, give atol."
            )
            return f"{advice}\n\n{figures}"
    except Error as error:
        if "the logical shapes differ" not in str(error):
            raise
        figures = str(error)
    try:
        found = Result(Call("explain", files, {**keywords, "fill": None}))
    except Error:
        return figures  # As when only one side has elements.
    if found.verdict in ("explained", "partial"):
        return f"{found.summary}\n\n{figures}"
    # A search allows for what a comparison does not, such as a reshaping.
    return figures if found.verdict == "match" else f"{figures}\n\n{found.summary}"
