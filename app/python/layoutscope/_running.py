"""Runs a command of the core on Python's values."""

from __future__ import annotations

import atexit
import inspect
import mmap
import numbers
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _arrays, _core
from ._core import Error

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_core.become_guest(os.fsencode(os.path.join(_FOLDER, "bin", "layoutscope-cli")))
atexit.register(_core.end_other_threads_calls)

# Where an error blames a flag, and where it suggests a value for one.
_FLAG = re.compile(r"^--([a-z-]+)(?=: )|(?<=^    try: )--([a-z-]+) '?(.*?)'?$", re.MULTILINE)


class Note(UserWarning):
    """What the command line prints as a note: a guess that was made, or bytes that were left over."""


class CastWarning(RuntimeWarning):
    """A cast destroyed values: they overflowed, were clamped or became zero."""


def warn(message: str, category: type[Warning]) -> None:
    """Blames the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def is_path(value: object) -> bool:
    return isinstance(value, str) or hasattr(value, "__fspath__")


def is_bytes(value: object) -> bool:
    return isinstance(value, (bytes, bytearray, mmap.mmap)) or (
        isinstance(value, memoryview) and value.format == "B" and value.ndim == 1 and value.contiguous
    )


def is_checkpoint(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "state_dict")


def named_tensors(checkpoint: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested names are joined by dots. Text and Python's numbers are passed over, as they are in a saved checkpoint."""
    for key, value in (checkpoint if isinstance(checkpoint, Mapping) else checkpoint.state_dict()).items():
        if is_checkpoint(value):
            yield from named_tensors(value, f"{prefix}{key}.")
        elif _arrays.is_array(value):
            yield f"{prefix}{key}", value
        elif isinstance(value, (list, tuple)):
            yield from named_tensors(dict(enumerate(value)), f"{prefix}{key}.")


def flag_value(value: Any) -> bool | str | bytes | list[str]:
    """What one would type."""
    if isinstance(value, (str, bool)):
        return value
    if isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return [str(item) for item in value]
    if is_path(value):
        return os.fsencode(value)
    if isinstance(value, (np.dtype, type)):
        return str(np.dtype(value))
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        return flag_value(value.item())
    if hasattr(value, "_as_flag"):
        return str(value._as_flag)
    if isinstance(value, numbers.Real) or type(value).__name__ == "dtype":
        return str(value)
    raise TypeError(f"a keyword takes text, a path, numbers or a dtype, but not a {type(value).__name__}")


def _as_keyword(found: re.Match[str]) -> str:
    keyword = (found[1] or found[2]).replace("-", "_")
    keyword += "_" * (keyword == "from")
    return keyword if found[1] else f"{keyword}={found[3]!r}"


class Call:
    """One run of a command. `files` holds its positional arguments, each with the word that messages use for it."""

    def __init__(
        self,
        command: str,
        files: Mapping[str, tuple[str, object]],
        keywords: Mapping[str, object],
        draws: bool = False,
        stay_on_card: bool = False,
    ) -> None:
        self._places: list[tuple[Any, int]] = []
        flags = {keyword: flag_value(value) for keyword, value in keywords.items() if value is not None}
        for layout, shape in (("from_", "shape"), ("ref_from", "ref_shape")):
            if hasattr(keywords.get(layout), "_as_flag"):
                flags.setdefault(shape, flag_value(keywords[layout].shape))  # type: ignore[attr-defined]
        inputs = {}
        for flag, (word, value) in files.items():
            if is_path(value):
                flags[flag] = os.fsencode(value)  # type: ignore[arg-type]
                continue
            flags[flag] = name = f"<{word}>"
            try:
                # Explain writes code that undoes the other's bytes, and tobytes() gives those in row-major order.
                is_suspect = (command, flag) == ("explain", "OTHER")
                inputs[name] = self._input(_arrays.contiguous(value) if is_suspect else value, stay_on_card)
            except Error as error:
                raise Error(f"{name}: {error}") from None
        try:
            self.outcome = _core.run(command, flags, inputs, draws)
        except Error as error:
            raise Error(_FLAG.sub(_as_keyword, str(error))) from None
        for note in self.outcome.notes:
            warn(note, Note)
        for loss in self.outcome.warnings:
            warn(loss.replace("--saturate", "saturate=True").replace("--scale", "scale"), CastWarning)

    def check_inputs_remain(self) -> None:
        """Before the inputs are read again. PyTorch can free a tensor's memory although we hold the tensor."""
        if any(storage.data_ptr() != address for storage, address in self._places):
            raise Error("a tensor was resized or freed since the call that made this result; make the call again")

    def _input(self, value: Any, stay_on_card: bool) -> _core.Borrowed | memoryview | dict[str, _core.Borrowed | str]:
        if isinstance(value, np.ndarray) or not (is_bytes(value) or is_checkpoint(value)):
            return self._borrow(value, stay_on_card)
        if is_bytes(value):
            return memoryview(value)
        tensors: dict[str, _core.Borrowed | str] = {}
        for name, tensor in named_tensors(value):
            if name in tensors:
                raise Error(f"two tensors are called {name!r}")
            try:
                tensors[name] = self._borrow(tensor, False)
            except Error as error:
                tensors[name] = str(error)
        return tensors

    def _borrow(self, value: Any, stay_on_card: bool) -> _core.Borrowed:
        borrowed = _arrays.borrow(value, stay_on_card)
        if _arrays.is_torch(value) and value.is_cpu:
            storage = value.untyped_storage()
            self._places.append((storage, storage.data_ptr()))
        return borrowed
