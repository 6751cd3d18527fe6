"""Data frames as named columns of numbers, dates and category codes."""

import datetime
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

# Its name, and then its numbers with what they stand for, or its codes, its levels and whether their order is declared.
Column = tuple[Any, ...]

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_OBJECTS = {"date", "datetime", "datetime64"}
# The roles of the columns that a prediction does not read.
OF_THE_TARGET = ("target", "weight", "outcome", "stratum")
# Whole numbers in these stay text.
_OF_LEVELS = ("category", "text", "stratum")
_DAY = np.timedelta64(1, "D")
# So many cells show whether those of a column are long, and whether nearly all of them differ.
_SAMPLED = 4000
_LONG = 40
_DISTINCT = 0.98


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X)


def column_names(X: Any) -> list[Any]:
    return list(X.columns if hasattr(X, "iloc") else nw.from_native(X, eager_only=True).columns)


def categorical_names(X: Any) -> list[str]:
    """The columns whose type says that they are categories, though it gives their levels no order."""
    if not is_frame(X) or hasattr(X, "iloc"):
        return []
    return [name for name, dtype in nw.from_native(X, eager_only=True).schema.items() if dtype == nw.Categorical]


def converted_bytes(X: Any) -> int:
    """What the columns of a frame other than pandas' take as numbers and codes. Doubles are borrowed."""
    frame = nw.from_native(X, eager_only=True)
    return 8 * len(frame) * sum(dtype != nw.Float64 for dtype in frame.schema.values())


def _length(cells: list[Any]) -> float:
    return float(np.mean([len(str(cell)) for cell in cells] or [0]))


def _are_long_and_distinct(sample: Any) -> bool:
    """Whether a column is as well taken a cell at a time as searched for equal cells. Free text is."""
    cells = list(sample)
    is_long = str(sample.dtype).lower() != "category" and _length(cells) >= _LONG
    return is_long and len(set(map(str, cells))) >= _DISTINCT * len(cells)


def level_sizes(X: Any) -> list[tuple[int, float, bool]]:
    """For each column of strings: its levels, about how long they are, and whether it has one for each row."""
    frame = None if hasattr(X, "iloc") else nw.from_native(X, eager_only=True)
    step = 1 + len(X) // _SAMPLED
    if frame is None:
        columns = [(own.iloc[::step].dropna(), own.nunique) for _, own in X.items() if own.dtype.kind not in "biufmM"]
    else:
        texts = (own for own in frame.iter_columns() if own.dtype in (nw.String, nw.Categorical, nw.Enum))
        columns = [(own.gather_every(step).drop_nulls(), own.n_unique) for own in texts]
    found = ((list(sample), count, _are_long_and_distinct(sample)) for sample, count in columns)
    return [(len(X) if is_text else count(), _length(cells), is_text) for cells, count, is_text in found]


def is_absent(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


class Numeral(str):
    """The name of a true number among strings. Its point is a decimal point, whatever theirs may be."""

    def without_marks(self) -> str:
        whole, _, fraction = self.partition(".")
        return f"{whole}{fraction}e-{len(fraction)}" if fraction else self


def level_name(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return Numeral(np.format_float_positional(value, trim="-"))
    if isinstance(value, Decimal):
        return Numeral(f"{value:f}")
    text = str(value)
    # Text that was cut in the middle of a character has no UTF-8.
    return text if text.isascii() else text.encode(errors="replace").decode()


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).lower()


def _floats(values: Any) -> NDArray[np.float64]:
    return np.require(values, np.float64, ["C", "A"])


def days(stamps: NDArray[Any]) -> NDArray[np.float64]:
    return _floats((stamps - np.datetime64("1970-01-01")) / _DAY)


def _share_of_day(time: datetime.time | None) -> float:
    if time is None:
        return np.nan
    return (3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6) / 86_400


def check_ordered(X: Any, monotone: Any, formula: Any) -> None:
    """pandas sorts the levels of a Categorical that has no order, and the engine would take that for one."""
    for name in monotone if isinstance(monotone, dict) and hasattr(X, "dtypes") and hasattr(X, "iloc") else ():
        dtype = X.dtypes.get(name)
        if getattr(dtype, "ordered", True) or dtype.categories.dtype.kind in "biuf" or "ordered(" in str(formula):
            continue
        raise ValueError(f"monotone cannot hold for '{name}': its levels have no order. Make it an ordered Categorical")


def declared_order(y: Any) -> list[Any]:
    """The labels of an ordered Categorical, an Enum or an ordered Arrow dictionary, lowest first."""
    dtype = getattr(y, "dtype", None)
    if dtype is None and getattr(getattr(y, "type", None), "ordered", False):
        return list((y.combine_chunks() if hasattr(y, "chunks") else y).dictionary.to_pylist())
    if getattr(getattr(dtype, "pyarrow_dtype", None), "ordered", False):
        return declared_order(y.array.__arrow_array__())
    if is_frame(y):
        names = column_names(y)
        return declared_order(y[names[0]]) if len(names) == 1 else []
    is_ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")
    return list(getattr(dtype, "categories", [])) if is_ordered else []


def categories(name: str, codes: Any, levels: Any, declared: bool) -> Column:
    """A code of -1 is a missing cell."""
    levels = np.asarray(levels) if getattr(levels, "dtype", None) == np.float32 else levels
    is_whole = getattr(getattr(levels, "dtype", None), "kind", "") in ("i", "u")
    names = list(map(str, levels.tolist()) if is_whole else map(level_name, levels))
    return name, np.asarray(codes).astype(np.uint32), names, declared


def _from_pandas(name: str, series: Any, role: str | None) -> Column:
    """Narwhals does not show category codes, nor what an object column holds."""
    import pandas as pd

    kind = series.dtype.kind
    if isinstance(series.dtype, pd.CategoricalDtype):
        if role in ("date", "duration", "times"):
            return _from_pandas(name, series.astype(object), role)
        return categories(name, series.array.codes, series.array.categories, True)
    held = pd.api.types.infer_dtype(series, skipna=True) if kind == "O" else ""
    if kind == "M" or held in _DATE_OBJECTS or (role == "times" and held == "string"):
        stamps = pd.to_datetime(series, utc=True, format="ISO8601").dt.tz_localize(None)
        return name, days(stamps.to_numpy()), "date"
    if kind == "m" or held in ("timedelta", "time"):
        spans = pd.to_timedelta(series.map(str, na_action="ignore") if held == "time" else series)
        return name, _floats(spans.to_numpy() / _DAY), "duration"
    if kind == "c":
        raise ValueError(f"column '{name}': Complex data not supported")
    # Long identifiers would lose digits as floats.
    if (kind in "biuf" or held in _NUMERIC_OBJECTS) and not (role in _OF_LEVELS and kind in "iuO"):
        stands_for = "truth" if kind == "b" or held == "boolean" else "number"
        return name, _floats(series.to_numpy(np.float64, na_value=np.nan)), stands_for
    if role in (None, "text") and _are_long_and_distinct(series.iloc[:: 1 + len(series) // _SAMPLED].dropna()):
        # A search for equal cells would take several times their memory, and find few.
        is_present = series.notna().to_numpy()
        return categories(name, np.where(is_present, is_present.cumsum() - 1, -1), series.dropna(), False)
    codes, levels = pd.factorize(series)
    return categories(name, codes, levels, False)


def _from_narwhals(name: str, series: Any, role: str | None) -> Column:
    dtype = series.dtype
    if dtype == nw.Duration:
        return name, _floats(series.to_numpy() / _DAY), "duration"
    if dtype == nw.Time:
        return name, _floats([_share_of_day(time) for time in series.to_list()]), "duration"
    if dtype.is_temporal():
        return name, _floats(series.dt.timestamp("us").cast(nw.Float64).to_numpy()) / 86_400e6, "date"
    if role == "times" and dtype == nw.String:
        return name, days(np.array(series.to_list(), dtype="datetime64[us]")), "date"
    is_whole = dtype.is_integer() or (dtype == nw.Decimal and getattr(dtype, "scale", None) == 0)
    if (dtype.is_numeric() or dtype == nw.Boolean) and not (role in _OF_LEVELS and is_whole):
        return name, _floats(series.cast(nw.Float64).to_numpy()), "truth" if dtype == nw.Boolean else "number"
    if dtype.is_nested():
        raise ValueError(f"column '{name}': values of type {dtype} are neither numbers nor categories")
    text, declared = series.cast(nw.String), dtype == nw.Enum
    levels = list(dtype.categories) if declared else text.drop_nulls().unique(maintain_order=True).to_list()
    if not levels:
        return name, np.full(len(text), np.nan), "number"
    codes = text.fill_null(levels[0]).replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int64)
    return categories(name, np.where(text.is_null().to_numpy(), -1, codes.to_numpy()), levels, declared)


def columns(X: Any, roles: Mapping[str, str] | None) -> list[Column]:
    """With `roles`, only the columns that a model reads, if they are all there."""
    names = [str(name) for name in column_names(X)]
    wanted = {folded(name): role for name, role in (roles or {}).items()}
    keys = [folded(name) for name in names]
    complete = roles is not None and all(name in keys for name, role in wanted.items() if role not in OF_THE_TARGET)
    frame = None if hasattr(X, "iloc") else nw.from_native(X, eager_only=True)

    def read(position: int, role: str | None) -> Column:
        name = names[position]
        if frame is None:
            return _from_pandas(name, X.iloc[:, position], role)
        return _from_narwhals(name, frame[name], role)

    return [read(position, wanted.get(key)) for position, key in enumerate(keys) if key in wanted or not complete]
