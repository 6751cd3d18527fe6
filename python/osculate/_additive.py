"""Additive models."""

import json
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _keys, _settings
from ._base import Classifier, Regressor
from ._intervals import Intervals
from ._report import Summary
from ._summaries import Summaries
from ._survival import Survival
from ._terms import SumOfTerms

_TERM_FIELDS = [("name", object), ("edf", float), ("strength", float), ("importance", float)]


class _Additive(SumOfTerms, Intervals, Summaries):
    _kind = "additive"

    interactions: int | str
    monotone: Mapping[Any, str] | None
    solver: str

    def _additive_settings(self) -> dict[str, Any]:
        is_auto = isinstance(self.interactions, str) and self.interactions == "auto"
        if not is_auto and not isinstance(self.interactions, Integral):
            raise ValueError(f"interactions must be 'auto' or a whole number, not {self.interactions!r}")
        if not isinstance(self.monotone, Mapping | None):
            raise ValueError(f"monotone must be a dict such as {{'age': 'increasing'}}, not {self.monotone!r}")
        return {
            "solver": _settings.word("solver", self.solver),
            "interactions": None if is_auto else _settings.count("interactions", self.interactions, least=0),
            "monotone": [[name, _settings.word("monotone", way)] for name, way in (self.monotone or {}).items()],
        }

    def _with_columns(self, settings: dict[str, Any], names: list[Any] | None) -> dict[str, Any]:
        def spelt(column: Any) -> str:
            return f"x{column}" if names is None and isinstance(column, Integral) else str(column)

        return settings | {"monotone": [[spelt(column), way] for column, way in settings["monotone"]]}

    @property
    def terms_(self) -> np.recarray[Any, Any]:
        """A row for each term, with its `name`, `edf`, `strength` and `importance`. `pandas.DataFrame` takes it."""
        check_is_fitted(self)
        rows = [tuple(term[name] for name, _ in _TERM_FIELDS) for term in json.loads(self._model.additive_terms())]
        return np.array(rows, dtype=_TERM_FIELDS).view(np.recarray)

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        robust: bool | str = False,
        cluster: Any = None,
        *,
        groups: Any = None,
        times: Any = None,
        event: Any = None,
        strata: Any = None,
    ) -> Summary:
        """The plain coefficients with their errors, and a test of each term. The fit keeps it, so it needs no data.

        `robust` and `cluster` are as for `LogisticRegression.summary`. They need the data, and cost another fit.
        """
        if X is not None:
            given = {"sample_weight": sample_weight, "offset": offset, "groups": groups, "times": times}
            return self._summary(X, y, robust, cluster, **given, **_keys.follow_up(event, strata))
        if _settings.standard_errors(robust) != "auto" or cluster is not None:
            raise ValueError("robust and cluster need the data of the fit: pass X and y")
        return Summary(*self._current().summarize(None, "auto"))

    def plot(self, terms: str | Sequence[str] | None = None, level: float = 0.95) -> Any:
        """Draws the shape of each term with its band, and returns the Matplotlib figure.

        `terms` names those to draw. By default they are the 24 most important that have not shrunk to nothing.
        """
        from ._plot import plot_shapes

        shapes = json.loads(self._current().shapes())
        outputs = json.loads(self._model.describe())["target_names"] or getattr(self, "classes_", None)
        return plot_shapes(shapes, self.terms_, outputs, terms, level)


class AdditiveClassifier(Classifier, _Additive):
    """An additive model of classes: a sum of smooth terms, each with a strength that is chosen from the data.

    Parameters
    ----------
    formula : the terms as mgcv writes them, such as "s(age) + region". By default each number gets a smooth, each
        category a shrunk effect, and the pairs that pay are added.
    interactions : the most pairs to look for. "auto" adds none to a formula.
    monotone : "increasing" or "decreasing" for some columns, by name. It needs two classes.
    loss : "cross_entropy" is "logistic" for two classes, and "softmax" for more.
    solver : that of the last fit, once Newton steps have chosen the strengths.
    missing : "fill" gives missing cells an effect of their own, and "error" refuses them.

    The others are as in `LogisticRegression`.
    """

    def __init__(
        self,
        *,
        formula: str | None = None,
        interactions: int | str = "auto",
        monotone: Mapping[Any, str] | None = None,
        reference: Mapping[Any, Any] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        loss: str = "cross_entropy",
        link: str | None = None,
        ordinal: bool | Sequence[Any] = False,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "newton",
        tol: float = 1e-8,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        missing: str = "fill",
        offset_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        _settings.keep_parameters(locals())

    def _engine_settings(self) -> dict[str, Any]:
        loss = _settings.word("loss", self.loss, {"log_loss": "cross_entropy"})
        if loss not in ("cross_entropy", "logistic", "softmax"):
            raise ValueError(f"loss must be one of cross_entropy, logistic, softmax, not {loss!r}")
        return self._additive_settings() | _settings.classification_loss(self.ordinal, loss)


class AdditiveRegressor(Survival, Regressor, _Additive):
    """An additive model of numbers.

    `formula`, `interactions`, `monotone` and `missing` are as in `AdditiveClassifier`, and the other parameters as in
    `GLMRegressor`. `y` may have a column for each of several targets.
    """

    _takes_several_targets = True

    def __init__(
        self,
        *,
        formula: str | None = None,
        interactions: int | str = "auto",
        monotone: Mapping[Any, str] | None = None,
        reference: Mapping[Any, Any] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        loss: str = "squared",
        link: str | None = None,
        power: float = 1.5,
        scale: float = 1.0,
        theta: float | str = "auto",
        quantile: float = 0.5,
        clip: float | str | None = None,
        solver: str = "newton",
        tol: float = 1e-8,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        missing: str = "fill",
        offset_column: str | None = None,
        exposure_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        _settings.keep_parameters(locals())

    def _engine_settings(self) -> dict[str, Any]:
        return self._additive_settings() | _settings.regression_loss(self)
