"""A fitted estimator for where Osculate is not installed."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _native, _settings

_DIALECTS = {"postgres": "postgresql", "sqlite3": "sqlite"}


class Exported:
    def _current(self) -> _native.Model:
        raise NotImplementedError

    def _class_places(self) -> dict[str, Any]:
        """Exports give the probabilities in the order of `classes_`."""
        return {"class_places": np.argsort(np.argsort(getattr(self, "order_", []))).tolist()}

    def to_onnx(self) -> bytes:
        """An ONNX file, with an input for each raw column, or the matrix `X`.

        It gives `prediction`, and then any `probabilities`.
        """
        return _native.to_onnx(self._current(), json.dumps(self._class_places()))

    def to_sql(
        self, dialect: str = "duckdb", table: str = "data", *, schema: str | None = None, keep: Iterable[str] = ()
    ) -> str:
        """One SELECT over a table of raw columns, for "duckdb", "postgresql" or "sqlite".

        It gives the columns in `keep`, then `prediction`, and then a `probability_<label>` for each class.
        """
        settings = {
            "dialect": _settings.word("dialect", dialect, _DIALECTS),
            "table": table,
            "schema": schema,
            "keep": [keep] if isinstance(keep, str) else [str(name) for name in keep],
        }
        return _native.to_sql(self._current(), json.dumps(settings | self._class_places()))

    def to_table(self, *, tolerance: float | None = None) -> list[dict[str, Any]]:
        """A rating table, as lines that `pandas.DataFrame` takes: a base, and points for each level or band.

        `tolerance` is the error, in points, that each band of a smooth aims for.
        """
        settings = json.dumps({"tolerance": _settings.optional_number("tolerance", tolerance)})
        names, lines = json.loads(_native.to_table(self._current(), settings))
        return [dict(zip(names, line, strict=True)) for line in lines]
