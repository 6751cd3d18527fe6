"""Models whose score is a sum of terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import _inputs
from ._base import TableEstimator
from ._batches import by_part


class SumOfTerms(TableEstimator):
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

        With `baseline_` and any offset, the terms of a row sum to its score.
        """
        check_is_fitted(self)
        parts = by_part(SumOfTerms._terms_of, self, X)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _terms_of(self, X: Any) -> NDArray[np.float64]:
        model = self._current()
        table, _ = _inputs.table(X, self._roles())
        self._check_width(table)
        rows, outputs = X.shape[0] if hasattr(X, "shape") else len(X), np.size(self.intercept_)
        parts = model.predict_terms(table).reshape(rows, len(model.term_names()), outputs)
        return parts[:, :, 0] if outputs == 1 else parts
