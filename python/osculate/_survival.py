"""Survival curves."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _keys
from ._base import TableEstimator
from ._batches import by_part


class Survival(TableEstimator):
    def predict_survival(
        self, X: Any, times: ArrayLike, offset: ArrayLike | None = None, *, strata: Any = None
    ) -> NDArray[np.float64]:
        """For the cox loss: the chance that each row has had no event by each of `times`, as rows x times.

        `strata` is needed if `fit` was given it. After the last event of the training rows, a curve stays level.
        """
        check_is_fitted(self)
        at = np.atleast_1d(np.asarray(_inputs.in_days(times), dtype=np.float64))
        if at.ndim != 1 or not len(at):
            raise ValueError(f"times must be a number or a list of some, not an array of shape {at.shape}")
        chances = partial(Survival._chances, times=at.tolist())
        parts = by_part(chances, self, X, offset=offset, **_keys.follow_up(None, strata))
        return self._joined(parts).reshape(-1, len(at))

    def _chances(self, X: Any, offset: Any, times: list[float], **strata: Any) -> tuple[NDArray[np.float64], list[Any]]:
        offsets = _inputs.numbers(offset, "offset")
        return self._current().predict_survival(self._table(X), offsets, _keys.columns(strata), times)
