"""Additive models."""

import json
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from . import _keys, _settings
from ._base import Classifier, Regressor
from ._intervals import Intervals
from ._report import Summary
from ._summaries import Summaries
from ._survival import Survival
from ._terms import SumOfTerms

Fitted = TypeVar("Fitted", bound="_Additive")

_TERM_FIELDS = [("name", object), ("edf", float), ("strength", float), ("importance", float)]


class _Additive(SumOfTerms, Intervals, Summaries):
    _kind = "additive"

    interactions: int | str
    monotone: Mapping[Any, str] | None
    bands: int | str | Mapping[Any, Sequence[float]] | None
    solver: str

    def _additive_settings(self) -> dict[str, Any]:
        is_auto = isinstance(self.interactions, str) and self.interactions == "auto"
        if not is_auto and not isinstance(self.interactions, Integral):
            raise ValueError(f"interactions must be 'auto' or a whole number, not {self.interactions!r}")
        return {
            "solver": _settings.word("solver", self.solver),
            "interactions": None if is_auto else _settings.count("interactions", self.interactions, least=0),
        }

    def _with_columns(self, settings: dict[str, Any], names: list[Any] | None) -> dict[str, Any]:
        return settings | {
            "monotone": _settings.monotone(self.monotone, names),
            "bands": _settings.bands(self.bands, names),
        }

    def banded(
        self: Fitted,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        bands: int | str | Mapping[Any, Sequence[float]] = "auto",
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> Fitted:
        """A new estimator that is a short model of steps, fitted to the data of this one's fit.

        Each number gets the bands that pay, or at most `bands` of them, at round breaks. A dict gives some columns
        their breaks. Levels that do not differ are merged. Weights, offsets and the rest are as in `summary`.
        """
        smooth = self._current()
        if bands is None:
            raise ValueError(
                "bands must be 'auto', a whole number, or a dict of breaks such as {'age': [25, 35, 50]}, not None"
            )
        given = {"sample_weight": sample_weight, "offset": offset, "groups": groups, "times": times}
        columns = self._columns_of_fit(X, y, **given, **_keys.follow_up(event, strata))
        banded: Fitted = clone(self).set_params(bands=bands)
        banded._fit(X, columns, smooth)
        banded._model = banded._model.with_threshold(smooth.threshold())
        return banded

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
        """Draws each term with its intervals, the actual figures and the exposure, and returns the Matplotlib figure.

        `terms` names those to draw. By default they are the 24 most important that have not shrunk to nothing.
        """
        from ._plot import plot_terms

        model = self._current()
        pictures = json.loads(model.pictures(_settings.number("level", level)))
        return plot_terms(pictures, json.loads(model.additive_terms()), terms, level)


class AdditiveClassifier(Classifier, _Additive):
    """An additive model of classes: a sum of smooth terms, each with a strength that is chosen from the data.

    Parameters
    ----------
    formula : the terms as mgcv writes them, such as "s(age) + region". By default each number gets a smooth, each
        category a shrunk effect, and the pairs that pay are added.
    interactions : the most pairs to look for. "auto" adds none to a formula.
    monotone : "increasing" or "decreasing" for some columns, by name. It needs two classes.
    bands : makes the fit a short model of steps, as `banded` does.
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
        bands: int | str | Mapping[Any, Sequence[float]] | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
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

    `formula`, `interactions`, `monotone`, `bands` and `missing` are as in `AdditiveClassifier`, and the other
    parameters as in `GLMRegressor`. `y` may have a column for each of several targets.
    """

    _takes_several_targets = True

    def __init__(
        self,
        *,
        formula: str | None = None,
        interactions: int | str = "auto",
        monotone: Mapping[Any, str] | None = None,
        bands: int | str | Mapping[Any, Sequence[float]] | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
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
