"""The user's arrays in the layouts that the engine borrows."""

import datetime
import json
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, column_or_1d

from . import _frames, _objects
from ._schema import Schema

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_MARKED_TARGETS = 2000


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def local(values: Any) -> Any:
    return values.compute() if is_dask(values) else values


def column_names(X: Any) -> list[Any] | None:
    """Those of a frame, which may be Dask's."""
    if is_dask(X):
        return list(X.columns) if X.ndim == 2 and hasattr(X, "columns") else None
    return _frames.column_names(X) if _frames.is_frame(X) else None


def _floats(values: NDArray[Any]) -> NDArray[Any]:
    return np.require(values, values.dtype if values.dtype in _FLOATS else np.float64, ["C", "A"])


def _sparse(X: Any) -> tuple[Any, ...]:
    X = X.tocsr()
    if X.shape[1] >= 2**32:
        raise ValueError(f"a sparse matrix may have fewer than 2**32 columns, not {X.shape[1]}")
    indices = np.ascontiguousarray(X.indices)
    columns = indices.view(np.uint32) if indices.dtype == np.int32 else indices.clip(-1, 2**32 - 1).astype(np.uint32)
    return X.indptr.astype(np.uintp), columns, _floats(X.data), X.shape[1]


def table(X: Any, schema: Schema | None = None, least_rows: int = 1) -> tuple[Any, int]:
    """The table and its width. A C-ordered float array, or the values of a CSR matrix, are not copied."""
    schema = schema or Schema()
    roles = schema.roles if schema.is_fitted else {}
    if _frames.is_frame(X):
        return schema.parse(_frames.columns(X, roles or None)), len(_frames.column_names(X))
    if schema.is_fitted and (columns := _objects.columns(X, schema)) is not None:
        return schema.parse(columns), len(columns)
    for name, role in roles.items():
        if role in ("date", "duration", "text"):
            raise ValueError(f"column '{name}': the model was fitted with a {role} there, so pass a data frame")
    is_ready = (type(X) is np.ndarray or sp.issparse(X)) and X.ndim == 2 and X.dtype in _FLOATS and 0 not in X.shape
    if not is_ready:
        if np.ma.is_masked(X):
            X = X.astype(np.float64).filled(np.nan)
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=least_rows, input_name="X")
    return (_sparse(X) if sp.issparse(X) else (_floats(X).reshape(-1), X.shape[1])), X.shape[1]


def numbers(values: Any, name: str) -> NDArray[np.float64] | None:
    if values is None:
        return None
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind == "c":
        raise ValueError(f"{name} must be a real number for each row, not an array of shape {array.shape}")
    try:
        return np.require(array, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from None


def vector(y: Any) -> NDArray[Any]:
    return y if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c" else column_or_1d(y, warn=True)


def label(value: Any) -> dict[str, Any]:
    """A class label as the engine's JSON has it."""
    if isinstance(value, bool | np.bool_):
        return {"bool": bool(value)}
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64) and -(2**63) <= value < 2**63:
        return {"integer": int(value)}
    if isinstance(value, float | np.floating):
        return {"float": float(value)}
    return {"text": value.decode() if isinstance(value, bytes) else str(value)}


def _distinct(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if y.dtype.kind in "biu" and len(y) and y.min() >= 0 and y.max() < 2**16:
        # Small whole numbers are their own codes, which saves a sort.
        return np.arange(int(y.max()) + 1).astype(y.dtype), y
    missing = (
        np.flatnonzero(y != y)
        if y.dtype.kind != "O"
        else [row for row, value in enumerate(y) if _frames.is_absent(value)]
    )
    if len(missing):
        raise ValueError(f"row {missing[0]}: the target is missing (NaN)")
    try:
        return np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"Unknown label type: the labels are of mixed types ({error})") from None


def classes(y: Any) -> tuple[tuple[Any, str], NDArray[Any]]:
    """The target, and the labels that its codes stand for."""
    labels, codes = _distinct(vector(y))
    floats = np.array([value for value in labels if isinstance(value, float | np.floating)])
    if np.isinf(floats).any():
        raise ValueError("the target is infinite (inf)")
    if (floats != np.round(floats)).any():
        raise ValueError("Unknown label type: continuous. A classifier needs classes: use a regressor for amounts")
    return (codes.astype(np.uint32), json.dumps([label(value) for value in labels])), labels


def events_and_times(y: Any) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The fields of a record array as scikit-survival has it: whether there was an event, and the time."""
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if not fields:
        return None
    if len(fields) != 2 or y.dtype[0].kind != "b":
        raise ValueError("a y of records must have two fields: whether there was an event, as a bool, and the time")
    return y[fields[0]], y[fields[1]]


def in_days(times: Any) -> Any:
    """Durations as days, and anything else as it is."""
    if isinstance(times, list | tuple | datetime.timedelta):
        cells = np.array(times, ndmin=1)
        has_durations = any(isinstance(cell, datetime.timedelta) for cell in cells)
        times = cells.astype("timedelta64[us]") if has_durations else cells
    elif type(getattr(times, "dtype", None)).__name__ == "Duration":
        times = times.to_numpy()
    return times / np.timedelta64(1, "D") if getattr(getattr(times, "dtype", None), "kind", "") == "m" else times


def shape_of(y: Any) -> tuple[Any, ...]:
    return tuple(y.shape if hasattr(y, "shape") else np.asarray(y).shape)


def target_names(y: Any) -> list[str] | None:
    """Those of a target of several columns."""
    shape = shape_of(y)
    if len(shape) != 2 or shape[1] < 2:
        return None
    return [str(name) for name in column_names(y) or (f"y{index}" for index in range(shape[1]))]


def several_targets(y: Any) -> NDArray[np.float64] | None:
    """Their numbers, a row at a time."""
    return numbers(np.asarray(y.toarray() if sp.issparse(y) else y).reshape(-1), "y")


def label_type(y: Any) -> Any:
    """That of a target which is not to be computed."""
    dtype = getattr(y, "dtype", None) if is_dask(y) else np.asarray(y).dtype
    return dtype if isinstance(dtype, np.dtype) else getattr(dtype, "numpy_dtype", object)


def order_mark(y: Any) -> int | None:
    """A hash of some evenly spaced targets, which tells whether rows come in the same order. Dask's have none."""
    if is_dask(y):
        return None
    targets = np.asarray(y).ravel()
    return hash((len(targets), *targets[:: 1 + len(targets) // _MARKED_TARGETS].tolist()))
