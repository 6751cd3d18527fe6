"""What a model file says about its columns that no parameter can, so that a refit has the same features."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw

from . import _frames, _inputs

_OPTIONS = ("positive", "weight_column", "trials_column", "event_column", "strata_columns", "missing_values")


@dataclass(frozen=True)
class Structure:
    """The engine's options that the command line and Rust can set, and the role of each column."""

    options: dict[str, Any]
    roles: dict[str, str]

    @classmethod
    def of(cls, options: dict[str, Any], columns: list[tuple[str, str]]) -> "Structure":
        given = {name: options[name] for name in _OPTIONS if options.get(name)}
        return cls(given, {name: role for name, role in columns if role in ("category", "date")})

    def apply(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """A frame with each of its columns in its role, and the options to fit it with."""
        if _inputs.is_dask(X) and hasattr(X, "columns"):
            X, names = X.map_partitions(self._retyped, meta=self._retyped(X._meta)), list(X.columns)
        elif _frames.is_frame(X):
            X, names = self._retyped(X), _frames.column_names(X)
        else:
            names = []
        # Weights may as well come as `sample_weight`.
        return X, {
            name: value for name, value in self.options.items() if not name.endswith("_column") or value in names
        }

    def _retyped(self, X: Any) -> Any:
        frame = nw.from_native(X, eager_only=True)
        for name, dtype in frame.schema.items():
            if self.roles.get(name) == "category" and (
                dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean
            ):
                frame = frame.with_columns(nw.when(~nw.col(name).is_null()).then(nw.col(name).cast(nw.String)))
        return frame.to_native()
