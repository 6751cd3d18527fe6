"""Summaries, from the data of the fit."""

from typing import Any

from . import _inputs, _keys, _settings
from ._base import TableEstimator
from ._batches import computed
from ._report import Summary


class Summaries(TableEstimator):
    def _summary(self, X: Any, y: Any, sample_weight: Any, offset: Any, robust: Any, cluster: Any) -> Summary:
        model, errors = self._current(), _settings.standard_errors(robust)
        y = self._target(X, y)
        given = {"sample_weight": sample_weight, "offset": offset}
        columns = {"y": y} | dict.fromkeys(given) | self._sides_for(X)
        columns |= {name: values for name, values in given.items() if values is not None} | _keys.clusters(cluster)
        if _inputs.is_dask(X):
            # An additive model checks the rows, and may then be fitted to them again.
            data = self._workers(X, columns, self._reader(y, self._roles()), encodes_twice=True)
        else:
            data = self._batch(X, **computed(columns))
        return Summary(*model.summarize(data, errors))

    def _sides_for(self, X: Any) -> dict[str, Any]:
        """The weights, offsets, groups and times of the fit, unless X plainly has other rows."""

        def is_as_long(values: Any) -> bool:
            if _inputs.is_dask(X) or _inputs.is_dask(values):
                return True
            return _inputs.shape_of(values)[:1] in ((), _inputs.shape_of(X)[:1])

        return {name: values for name, values in self._sides.items() if is_as_long(values)}
