"""A row's score taken apart."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import _settings
from ._base import TableEstimator
from ._batches import by_part


class Explained(TableEstimator):
    @property
    def term_names_(self) -> NDArray[np.object_]:
        """The name of each term of `predict_terms`."""
        check_is_fitted(self)
        return np.array(self._model.term_names(), dtype=object)

    @property
    def baseline_(self) -> Any:
        """The score of a row at which every term is at its mean. A softmax has one for each class."""
        baseline = self._current().baseline()
        return baseline[0] if len(baseline) == 1 else np.array(baseline)

    def predict_terms(self, X: Any) -> NDArray[np.float64]:
        """What each term adds to each row's score, less its mean in training: rows x terms, x classes for a softmax.

        With `baseline_` and any offset, the terms of a row sum to its score. Those of a kernel model are each
        column's share of the way from the mean row.
        """
        check_is_fitted(self)
        parts = by_part(Explained._terms_of, self, X)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _terms_of(self, X: Any) -> NDArray[np.float64]:
        model, outputs = self._current(), np.size(self.intercept_)
        terms = len(model.term_names())
        parts = model.predict_terms(self._table(X)).reshape(-1 if terms else len(X), terms, outputs)
        return parts[:, :, 0] if outputs == 1 else parts

    def reasons(self, X: Any, count: int = 3, *, adverse: bool | str = False) -> list[list[tuple[str, float]]]:
        """For each row, the terms that move its score the most, each with what it adds. A text's names its words.

        For a softmax they are of the predicted class's score. `adverse` keeps to those that count against the row:
        True or "high" where a high score is bad news, and "low" where a low one is.
        """
        check_is_fitted(self)
        way = _settings.word("adverse", adverse) if isinstance(adverse, str) else None
        way = "high" if way is None and _settings.flag("adverse", adverse) else way
        most = _settings.count("count", count) or len(self.term_names_)
        parts = by_part(partial(Explained._reasons_of, count=most, adverse=way), self, X)
        return [row for part in parts for row in part]

    def _reasons_of(self, X: Any, count: int, adverse: str | None) -> list[list[tuple[str, float]]]:
        return self._current().reasons(self._table(X), count, adverse)
