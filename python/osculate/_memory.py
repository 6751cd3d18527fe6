"""The part of `memory_limit` that goes on copies, before the engine sees the data."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from . import _frames

# A target becomes numbers or codes, by way of a sort.
_TARGET_BYTES = 12
# Text becomes codes of two widths. A level is then a string in Python and another in the engine.
_CODE_BYTES = 12
_LEVEL_BYTES = 160
_LEVEL_COPIES = 2
# While the vocabulary is built, a level has this much more in hash tables and sorted lists, as measured.
_SURVEY_BYTES = 580
# A first fit also brings the engine's code into memory. A limit too small for that gives a quarter of itself.
_ENGINE_BYTES = 12_000_000


def _is_borrowed(values: Any, types: tuple[type, ...]) -> bool:
    return isinstance(values, np.ndarray) and values.dtype in types and values.flags.c_contiguous


def _column_bytes(column: Any) -> int:
    if column.dtype.kind in "biufmM":
        return 0 if column.dtype == np.float64 and _is_borrowed(column.to_numpy(), (np.float64,)) else 8 * len(column)
    return _CODE_BYTES * len(column)


def _table_bytes(X: Any) -> int:
    if sp.issparse(X):
        is_ready = X.format == "csr" and X.indices.dtype == np.int32 and X.dtype in (np.float64, np.float32)
        return 8 * X.shape[0] + (0 if is_ready else 16 * X.nnz)
    if hasattr(X, "iloc") and X.ndim == 2:
        return sum(_column_bytes(column) for _, column in X.items())
    if _frames.is_frame(X):
        return _frames.converted_bytes(X)
    if _is_borrowed(X, (np.float64, np.float32)) or not hasattr(X, "size"):
        return 0
    return X.size * (4 if X.dtype == np.float32 else 8)


def left_for_engine(limit: int | None, X: Any, y: Any) -> int | None:
    """What remains of the limit once X and y are in the layouts that the engine borrows."""
    if limit is None:
        return None
    sizes = _frames.level_sizes(X) if _frames.is_frame(X) else []
    copies = _table_bytes(X) + _TARGET_BYTES * getattr(y, "size", 0)
    copies += int(sum(count * (_LEVEL_BYTES + _LEVEL_COPIES * length) for count, length, _ in sizes))
    # The engine answers for the vocabulary of a text.
    levels = sum(count for count, _, is_text in sizes if not is_text)
    if (peak := copies + _SURVEY_BYTES * levels) >= limit:
        needed = f"about {peak / 1e6:.1f} MB is needed, above the memory limit of {limit / 1e6:.1f} MB"
        advice = "; a C-ordered array of floats or a CSR matrix needs none"
        ending = " and the categories of all columns" if sizes else advice
        raise MemoryError(f"{needed}, for a copy of the data{ending}")
    return limit - copies - min(_ENGINE_BYTES, (limit - copies) // 4)
