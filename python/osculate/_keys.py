"""Groups, times, clusters, events and strata: a value for each row that is neither a feature nor the target."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from . import _frames, _inputs


def _column(name: str, values: Any) -> tuple[Any, ...]:
    role = name if name in ("times", "event") else "category"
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
        return name, _frames.days(array.astype("datetime64[us]")), "date"
    if role == "times" or array.dtype.kind in ("biuf" if role == "event" else "f"):
        return name, _frames._floats(array), "number"
    levels, codes = np.unique(array.astype(str) if array.dtype.kind == "O" else array, return_inverse=True)
    if array.dtype.kind == "O":
        codes[[row for row, value in enumerate(array) if _frames.is_absent(value)]] = -1
    return _frames.categories(name, codes, levels, False)


def columns(keys: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """Those that are not None. Each way of stratifying goes by the same name."""
    return [_column(name.rstrip("0123456789"), values) for name, values in keys.items() if values is not None]


def _ways(given: Any) -> list[Any]:
    """One column, or several that come as a frame, a matrix or a pair."""
    if given is None:
        return []
    if (names := _inputs.column_names(given)) is not None:
        return [given[name] for name in names]
    if isinstance(given, list | tuple) and 0 < len(given) <= 2 and all(map(np.ndim, given)):
        return list(given)
    if len(shape := _inputs.shape_of(given)) == 2:
        matrix = given if hasattr(given, "shape") else np.asarray(given)
        return [matrix[:, way] for way in range(shape[1])]
    return [given]


def clusters(cluster: Any) -> dict[str, Any]:
    """Each way of clustering under a name of its own."""
    ways = _ways(cluster)
    if cluster is not None and len(ways) not in (1, 2):
        raise ValueError(f"cluster may have one column or two, not {len(ways)}")
    return dict(zip(("cluster", "second cluster"), ways, strict=False))


def follow_up(event: Any, strata: Any) -> dict[str, Any]:
    """The events and each column of the strata, as far as they are given."""
    given = {f"strata{index or ''}": values for index, values in enumerate(_ways(strata))}
    return given if event is None else given | {"event": event}
