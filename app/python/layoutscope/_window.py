"""Opens the window, which is a program of its own."""

from __future__ import annotations

import os
import pathlib
import shutil
import subprocess
import tempfile
import zipfile
from typing import TYPE_CHECKING, Any

from ._commands import convert
from ._core import Error
from ._running import flag_value, is_bytes, is_checkpoint, is_path, named_tensors

if TYPE_CHECKING:
    from . import _keywords as k


def _as_file(value: Any, stem: pathlib.Path) -> str:
    if is_path(value):
        return str(os.path.abspath(value))
    if is_bytes(value):
        stem.with_suffix(".bin").write_bytes(value)
        return f"{stem}.bin"
    array = stem.with_suffix(".npy")
    if not is_checkpoint(value):
        convert(value, output=array)
        return str(array)
    with zipfile.ZipFile(stem.with_suffix(".npz"), "w") as archive:
        for name, tensor in named_tensors(value):
            convert(tensor, output=array)
            archive.write(array, f"{name}.npy")
            array.unlink()
    return f"{stem}.npz"


def _as_flag(keyword: str, value: object) -> str:
    flag = "--" + keyword.rstrip("_").replace("_", "-")
    typed = flag_value(value)
    if isinstance(typed, bool):
        return flag
    return f"{flag}=({', '.join(typed)})" if isinstance(typed, list) else f"{flag}={os.fsdecode(typed)}"


def show(reference: k.Source, other: k.Source = None, **keywords: object) -> None:
    """Opens the window on one tensor or checkpoint, or on two to compare, and returns when it is closed.

    The keywords are the window's flags, such as `to` or `screenshot`. What is not a path goes through a temporary file.
    The window is not in this package: the program `layoutscope` must be on the PATH.
    """
    program = shutil.which("layoutscope")
    if program is None:
        raise Error("the window is not installed: there is no program called layoutscope on the PATH")
    flags = [
        _as_flag(keyword, value) for keyword, value in keywords.items() if value is not None and value is not False
    ]
    inputs = {"tensor": reference} if other is None else {"reference": reference, "other": other}
    with tempfile.TemporaryDirectory(prefix="layoutscope-") as folder:
        files = [_as_file(value, pathlib.Path(folder, name)) for name, value in inputs.items()]
        ended = subprocess.run([program, *files, *flags], stderr=subprocess.PIPE, text=True, errors="replace")
    if ended.returncode != 0:
        raise Error(f"the window ended with status {ended.returncode}: {ended.stderr.strip()}")
