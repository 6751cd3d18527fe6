"""Intervals for a mean and for a new observation."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _settings
from ._base import TableEstimator
from ._batches import by_part


class Intervals(TableEstimator):
    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "mean", offset: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """The lower and upper end, for each row, of an interval that covers its `kind` with the chance `level`.

        The kind is "mean", which for a classifier is the chance of the last of two classes or of ordered ones, or
        "prediction" for a new observation. Kernel models and neurons have only the second. All but additive models must
        be fitted with `intervals=True`.
        """
        check_is_fitted(self)
        level, kind = _settings.number("level", level), _settings.word("kind", kind)
        parts = by_part(Intervals._intervals, self, X, offset=offset, level=level, kind=kind)
        if reason := self._model.why_no_intervals(kind):
            warnings.warn(f"the intervals are NaN: {reason}", UserWarning, stacklevel=2)
        return self._joined(parts).reshape(-1, 2)

    def _intervals(self, X: Any, offset: Any, level: float, kind: str) -> tuple[NDArray[np.float64], list[Any]]:
        return self._current().predict_interval(self._table(X), _inputs.numbers(offset, "offset"), level, kind)
