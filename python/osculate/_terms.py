"""Models whose score is a sum of terms."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ._explaining import Explained


class _Coefficients:
    """`coef_`. scikit-learn's selectors take it to have an entry for each column, and read `feature_importances_`
    only if there is no `coef_`. So it is hidden from them where that does not hold."""

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        found = vars(estimator).get("coef_")
        is_selector = sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn.feature_selection")
        if found is None or (is_selector and not estimator._has_plain_coefficients()):
            raise AttributeError(f"'{type(estimator).__name__}' object has no attribute 'coef_'")
        return found

    def __set__(self, estimator: Any, value: Any) -> None:
        vars(estimator)["coef_"] = value

    def __delete__(self, estimator: Any) -> None:
        del vars(estimator)["coef_"]


class SumOfTerms(Explained):
    coef_ = _Coefficients()

    def _column_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))

    def _has_plain_coefficients(self) -> bool:
        """Whether `coef_` has one entry for each column, in their order."""
        return not self._model.column_sizes() or self._model.coefficient_names() == self._column_names()

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """For each column, the largest coefficient that reads it, or for an additive model the largest importance."""
        check_is_fitted(self)
        sizes = self._current().column_sizes()
        if not sizes:
            raise AttributeError("a model of a bare matrix or of hashed columns has only coef_")
        names = self._column_names()
        return np.array([sizes.get(name, sizes.get(str(at), 0.0)) for at, name in enumerate(names)])
