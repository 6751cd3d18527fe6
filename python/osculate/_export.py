"""A fitted estimator for where Osculate is not installed."""

import json
from collections.abc import Iterable, Sequence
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

    def to_table(
        self,
        *,
        tolerance: float | None = None,
        points: Sequence[float] | None = None,
        severity: "Exported | None" = None,
    ) -> list[dict[str, Any]]:
        """A rating table, as lines that `pandas.DataFrame` takes: a base, and points for each level or band.

        `tolerance` is the error, in the units of the score, that each band of a smooth aims for. `points=(600, 50, 20)`
        makes a scorecard, with 600 points at odds of 50 to 1 for the last class, and 20 more to double them. `severity`
        is a model of the mean amount of a claim, to multiply this model of their frequency by.
        """
        settings: dict[str, Any] = {"tolerance": _settings.optional_number("tolerance", tolerance)}
        if points is not None:
            if not _settings.is_sequence(points) or len(points) != 3:
                raise ValueError(f"points must be three numbers, such as (600, 50, 20), not {points!r}")
            numbers = [_settings.number("points", each) for each in points]
            settings["points"] = dict(zip(("at_odds", "odds", "to_double"), numbers, strict=True))
        if not isinstance(severity, Exported | None):
            raise TypeError(f"severity must be a fitted Osculate estimator, not {type(severity).__name__}")
        other = None if severity is None else severity._current()
        names, lines = json.loads(_native.to_table(self._current(), json.dumps(settings), other))
        return [dict(zip(names, line, strict=True)) for line in lines]
