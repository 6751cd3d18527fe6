"""Summaries, from the data of the fit."""

from typing import Any

from . import _inputs, _keys, _settings
from ._base import TableEstimator
from ._batches import computed
from ._report import Summary


class Summaries(TableEstimator):
    def _summary(self, X: Any, y: Any, robust: Any, cluster: Any, **given: Any) -> Summary:
        model, errors = self._current(), _settings.standard_errors(robust)
        return Summary(*model.summarize(self._data_of_fit(X, y, **given, **_keys.clusters(cluster)), errors))

    def _columns_of_fit(self, X: Any, y: Any, **given: Any) -> dict[str, Any]:
        """`given` has the weights, offsets and so on, where they are not to be those that the fit kept."""
        y = self._target(X, y)
        columns = {"y": y} | dict.fromkeys(given) | self._sides_for(y)
        return columns | {name: values for name, values in given.items() if values is not None}

    def _data_of_fit(self, X: Any, y: Any, **given: Any) -> Any:
        columns = self._columns_of_fit(X, y, **given)
        if _inputs.is_dask(X):
            # An additive model checks the rows, and may then be fitted to them again.
            return self._workers(X, columns, self._reader(columns["y"], self._schema()))
        return self._batch(X, **computed(columns))

    def _sides_for(self, y: Any) -> dict[str, Any]:
        """What the fit was given beside X and y, unless these are plainly other rows or another order."""
        order = _inputs.order_mark(y)
        is_other = order is not None and self._order_mark not in (None, order)
        return {} if is_other else dict(self._sides)
