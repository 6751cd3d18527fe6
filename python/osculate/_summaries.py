"""Summaries, from the data of the fit."""

from typing import Any

from . import _inputs, _keys, _settings
from ._base import TableEstimator
from ._batches import computed
from ._report import Summary


class Summaries(TableEstimator):
    def _summary(self, X: Any, y: Any, robust: Any, cluster: Any, **given: Any) -> Summary:
        """`given` has the weights, offsets, groups and times, where they are not to be those of the fit."""
        model, errors = self._current(), _settings.standard_errors(robust)
        y = self._target(X, y)
        columns = {"y": y} | dict.fromkeys(given) | self._sides_for(y)
        columns |= {name: values for name, values in given.items() if values is not None} | _keys.clusters(cluster)
        if _inputs.is_dask(X):
            # An additive model checks the rows, and may then be fitted to them again.
            data = self._workers(X, columns, self._reader(y, self._schema()))
        else:
            data = self._batch(X, **computed(columns))
        return Summary(*model.summarize(data, errors))

    def _sides_for(self, y: Any) -> dict[str, Any]:
        """The weights, offsets, groups and times of the fit, unless these are plainly other rows or another order."""
        order = _inputs.order_mark(y)
        is_other = order is not None and self._order_mark not in (None, order)
        return {} if is_other else dict(self._sides)
