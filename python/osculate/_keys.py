"""Groups, times and clusters: a value for each row that ties rows together, and is not a feature."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from . import _frames, _inputs


def _column(name: str, values: Any) -> tuple[Any, ...]:
    role = "times" if name == "times" else "category"
    if isinstance(values, str):
        raise ValueError(f"{name} must have one value for each row, such as X[{values!r}], not the name of a column")
    if np.ndim(values) != 1:
        raise ValueError(f"{name} must have one value for each row, not the shape {np.shape(values)}")
    if hasattr(values, "iloc"):
        return _frames._from_pandas(name, values, role)
    if nw.dependencies.is_into_series(values) and not hasattr(values, "argsort"):
        return _frames._from_narwhals(name, nw.from_native(values, series_only=True), role)
    array = np.asarray(values)
    if array.dtype.kind == "M" or (role == "times" and array.dtype.kind in "OUS"):
        return name, _frames._days(array.astype("datetime64[us]")), "date"
    if role == "times" or array.dtype.kind == "f":
        return name, _frames._floats(array), "number"
    levels, codes = np.unique(array.astype(str) if array.dtype.kind == "O" else array, return_inverse=True)
    if array.dtype.kind == "O":
        codes[[row for row, value in enumerate(array) if _frames.is_absent(value)]] = -1
    return _frames.categories(name, codes, levels, False)


def columns(keys: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """Those of `groups`, `times` and `cluster` that are not None."""
    return [_column(name, values) for name, values in keys.items() if values is not None]


def clusters(cluster: Any) -> dict[str, Any]:
    """Each way of clustering under a name of its own. Two come as a frame, a matrix or a pair of columns."""
    if cluster is None:
        return {}
    if (names := _inputs.column_names(cluster)) is not None:
        ways = [cluster[name] for name in names]
    elif isinstance(cluster, list | tuple) and 0 < len(cluster) <= 2 and all(map(np.ndim, cluster)):
        ways = list(cluster)
    elif len(shape := _inputs.shape_of(cluster)) == 2:
        matrix = cluster if hasattr(cluster, "shape") else np.asarray(cluster)
        ways = [matrix[:, way] for way in range(shape[1])]
    else:
        ways = [cluster]
    if len(ways) not in (1, 2):
        raise ValueError(f"cluster may have one column or two, not {len(ways)}")
    return dict(zip(("cluster", "second cluster"), ways, strict=False))
