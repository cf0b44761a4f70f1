"""Converts tensors between dtypes and memory layouts, and says how two tensors, checkpoints or runs differ.

    import layoutscope as ls

    device = ls.convert(x, to="NC1HWC0", cast="float16")
    ls.assert_close(actual, expected)
    print(ls.explain(reference, other))

Each function runs the command of its name in layoutscope-cli. Its keywords are that command's flags, with underscores
for dashes and `from_` for --from.
"""

from . import _core
from ._commands import audit, compare, convert, explain, guess, info, load, trace
from ._core import Error
from ._layout import Layout
from ._recording import record, record_onnx
from ._results import Audit, Comparison, Explanation, Result, Trace
from ._running import CastWarning, Note
from ._testing import assert_close
from ._window import show

__version__ = _core.version

__all__ = [
    "Audit",
    "CastWarning",
    "Comparison",
    "Error",
    "Explanation",
    "Layout",
    "Note",
    "Result",
    "Trace",
    "assert_close",
    "audit",
    "compare",
    "convert",
    "explain",
    "guess",
    "info",
    "load",
    "record",
    "record_onnx",
    "show",
    "trace",
]
