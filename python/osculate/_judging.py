"""How an estimator does on rows with known targets: the figures of `osculate evaluate`, and the residuals."""

import json
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _frames, _inputs, _keys, _native, _settings
from ._batches import by_part


def _grouping(X: Any, by: Any, name: str) -> tuple[Any, ...]:
    """A column of a frame by its name, or a value for each row."""
    if isinstance(by, str):
        names = [str(name) for name in _frames.column_names(X)] if _frames.is_frame(X) else []
        if by not in names:
            raise ValueError(f"by names the column '{by}', which X does not have")
        return next(column for column in _frames.columns(X, {by: "group"}) if column[0] == by)
    values = np.asarray(by)
    if values.ndim != 1:
        raise ValueError(f"by must be the name of a column or a value for each row, not of shape {values.shape}")
    if values.dtype.kind in "biuf":
        return name, _inputs.numbers(values, "by"), "number"
    levels, codes = np.unique(values.astype(str), return_inverse=True)
    return name, codes.astype(np.uint32), levels.tolist(), False


def _flat_predictions(estimator: Any, predictions: Any) -> NDArray[np.float64]:
    """As the engine takes them. A classifier's may have a column for each of `classes_`."""
    classes = getattr(estimator, "classes_", [])
    values = np.asarray(predictions)
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2):
        raise TypeError(
            "against must be a fitted Osculate estimator, or any model's predictions as numbers. Those of a classifier "
            f"are probabilities. This is {type(predictions).__name__}"
        )
    if values.ndim == 2 and values.shape[1] not in (1, len(classes)):
        needed = "it needs one, or one for each class" if len(classes) else "an evaluation needs one target"
        raise ValueError(f"against has {values.shape[1]} columns, where {needed}")
    if values.ndim == 1 and len(classes) == 2:
        values = np.column_stack([1 - values.astype(np.float64), values])
    if values.ndim == 2 and values.shape[1] == len(classes):
        values = values[:, np.searchsorted(classes, estimator.order_)] if hasattr(estimator, "order_") else values
        values = values[:, 1] if len(classes) == 2 else values
    return np.ascontiguousarray(values, dtype=np.float64).reshape(-1)


def _scores(estimator: "Judged", X: Any) -> NDArray[np.float64]:
    return estimator._current().scores_without_offsets(estimator._table(X))


def _full(
    estimator: "Judged", X: Any, by: Any, name: str, against: "Judged | None", predictions: Any, **columns: Any
) -> _native.Evaluation:
    other = None if against is None else (against._current(), against._batch(X, **columns))
    grouping = None if by is None else _grouping(X, by, name)
    given = None if predictions is None else _flat_predictions(estimator, predictions)
    return _native.Evaluation.full(estimator._current(), estimator._batch(X, **columns), grouping, other, given)


def _unranked(estimator: "Judged", X: Any, **columns: Any) -> _native.Evaluation:
    return _native.Evaluation.unranked(estimator._current(), estimator._batch(X, **columns))


def _residuals(estimator: "Judged", X: Any, kind: str, **columns: Any) -> NDArray[np.float64]:
    return estimator._current().residuals(estimator._batch(X, **columns), kind)


def _total(parts: list[_native.Evaluation]) -> _native.Evaluation:
    for later in parts[1:]:
        parts[0].absorb(later)
    return parts[0]


def score(estimator: "Judged", X: Any, y: Any, **columns: Any) -> float:
    model = estimator._current()
    return _total(by_part(_unranked, estimator, X, y=estimator._target(X, y), **columns)).score(model)


class Judged:
    def _current(self) -> _native.Model:
        raise NotImplementedError

    def _target(self, X: Any, y: Any) -> Any:
        raise NotImplementedError

    def _batch(self, X: Any, y: Any, sample_weight: Any, offset: Any, **keys: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def _table(self, X: Any, least_rows: int = 1) -> Any:
        raise NotImplementedError

    def stability(self, earlier: Any, later: Any) -> dict[str, Any]:
        """How far the scores of the `later` rows have moved from those of the `earlier` ones. It needs no targets.

        It returns the population stability index as `psi`, and the `bands` of scores that it is made of.
        """
        scores = (np.concatenate(by_part(_scores, self, X)) for X in (earlier, later))
        return json.loads(_native.stability(*scores))

    def evaluate(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        by: str | ArrayLike | None = None,
        against: "Judged | ArrayLike | None" = None,
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> dict[str, Any]:
        """The metrics, lift and cuts, as `osculate evaluate --json` prints them.

        `by` is a column's name or a value for each row, and adds actual against expected for each group. `against` is
        another fitted estimator or any model's predictions, and adds the double lift and the difference in loss. Those
        of a classifier are its probabilities. `event` and `strata` are as for `fit`, and `y` may be left out as there.
        """
        other, predictions = (against, None) if isinstance(against, Judged) else (None, against)
        model = self._current()
        # The name of a Dask array is that of its task.
        name = getattr(by, "name", None) if hasattr(by, "index") or not _inputs.is_dask(by) else None
        evaluate = partial(_full, name=str(name or "group"), against=other)
        columns = {"y": self._target(X, y), "sample_weight": sample_weight, "offset": offset}
        parts = by_part(evaluate, self, X, by=by, predictions=predictions, **columns, **_keys.follow_up(event, strata))
        return json.loads(_total(parts).judgement(model))

    def residuals(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        kind: str = "deviance",
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> NDArray[np.float64]:
        """A residual for each row, as R has them: "deviance", "pearson", or "response" for y less the prediction.

        The last of two classes counts as 1. For the cox loss, "response" gives the martingale residuals.
        """
        check_is_fitted(self)
        columns = {"y": self._target(X, y), "sample_weight": sample_weight, "offset": offset}
        residuals = partial(_residuals, kind=_settings.word("kind", kind, {"martingale": "response"}))
        return np.concatenate(by_part(residuals, self, X, **columns, **_keys.follow_up(event, strata)))
