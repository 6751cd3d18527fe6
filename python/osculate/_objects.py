"""Rows as plain Python holds them: a dictionary, a list of those, or an array of objects."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ._frames import Column, is_absent, level_name
from ._schema import Schema


def _read(by_name: Mapping[Any, Any], schema: Schema) -> dict[Any, Any]:
    """The entries that the model reads."""
    roles = schema.roles_of([str(name) for name in by_name])
    return {name: cells for (name, cells), role in zip(by_name.items(), roles, strict=True) if role or not schema.roles}


def _cells_by_name(X: Any, schema: Schema) -> Mapping[Any, Any] | None:
    names = schema.names
    # One kind of sparse matrix is a dictionary too.
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        read = _read(X, schema)
        is_one_row = all(np.isscalar(cells) or not hasattr(cells, "__len__") for cells in read.values())
        return {name: [cell] for name, cell in read.items()} if is_one_row else read
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return {name: [row.get(name) for row in X] for name in dict.fromkeys(name for row in X for name in row)}
    if not names or not isinstance(X, list | tuple | np.ndarray):
        return None
    if np.ndim(X) != 2 or np.asarray(X).dtype.kind not in "OU":
        return None
    array = np.asarray(X, dtype=object)
    if array.shape[1] != len(names):
        raise ValueError(f"X has {array.shape[1]} features, but the model is expecting {len(names)} features as input")
    return dict(zip(names, array.T, strict=True))


def _column(name: str, cells: Any, role: str | None) -> Column:
    """Anything but numbers goes by its text, which the schema then parses."""
    cells = list(cells.values()) if isinstance(cells, Mapping) else cells
    if np.ndim(cells) != 1:
        raise ValueError(f"column '{name}' must have one value for each row, as the others have")
    cells = [None if is_absent(cell) else cell for cell in cells]
    present = [cell for cell in cells if cell is not None]
    are_numbers = all(
        isinstance(cell, Real | Decimal | np.bool_) and not isinstance(cell, np.timedelta64) for cell in present
    )
    if are_numbers and role not in ("category", "text"):
        return name, np.array([np.nan if cell is None else cell for cell in cells], np.float64), "number"
    levels: dict[str, int] = {}
    codes = [-1 if cell is None else levels.setdefault(_text(cell), len(levels)) for cell in cells]
    return name, np.array(codes).astype(np.uint32), list(levels), False


def _text(cell: Any) -> str:
    return level_name(cell.astype("timedelta64[us]").item() if isinstance(cell, np.timedelta64) else cell)


def columns(X: Any, schema: Schema) -> list[Column] | None:
    """Those that a fitted model reads, or `None` if X is none of these things."""
    by_name = _cells_by_name(X, schema)
    if by_name is None:
        return None
    names = [str(name) for name in by_name]
    each = zip(names, by_name.values(), schema.roles_of(names), strict=True)
    return [_column(name, cells, role) for name, cells, role in each if role or not schema.roles]
