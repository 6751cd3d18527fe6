"""The robust single neuron."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native, _settings
from ._base import NamedCoefficients, Regressor
from ._batches import computed
from ._intervals import Intervals
from ._terms import SumOfTerms


class Activation:
    """A neuron's activation. Call it on scores to get predictions."""

    def __init__(self, model: _native.Model) -> None:
        self._model = model

    def __call__(self, scores: ArrayLike) -> Any:
        given = np.asarray(scores, dtype=np.float64)
        return self._model.means_at(np.require(given.ravel(), requirements=["C", "A"])).reshape(given.shape)[()]

    @property
    def knots(self) -> NDArray[np.float64]:
        """A row for each score and value that a learned activation joins by straight lines. Others have none."""
        return np.array(self._model.activation_knots()).reshape(-1, 2)


class NeuronRegressor(Regressor, NamedCoefficients, SumOfTerms, Intervals):
    """sigma(w.x + b), fitted through a convex surrogate of its squared error that tolerates any label noise.

    Parameters
    ----------
    activation : "relu", "leaky_relu", "elu", "softplus", "gelu", "swish", or "learned" to fit a rising one too.
    solver : "newton", or "sgd" for the algorithm of Wang, Zarifis, Diakonikolas and Diakonikolas.
    clip : the level at which labels are cut, "auto" to cut only wild ones, or None.
    radius : a bound on the norm of `coef_`.
    refine : whether to go on to lower the true squared error. `report_` describes the surrogate solve.
    learning_rate, batch_size : for SGD. By default they come from the data.
    tol : by default 1e-8, or 0.1 for SGD, which runs all `max_iter` epochs (20) and is judged at the end. A learned
        activation ends when a round gains less than 1e-7 of the variance of the labels.

    The others are as in `LogisticRegression`. `diagnostics_` says how near the data is to the paper's assumptions.
    """

    _kind = "neuron"

    def __init__(
        self,
        *,
        activation: str = "relu",
        solver: str = "newton",
        alpha: float | str = 0.0,
        l1_ratio: float = 0.0,
        formula: str | None = None,
        crosses: Sequence[tuple[Any, Any]] | None = None,
        hash_bits: int | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        clip: float | str | None = "auto",
        radius: float | None = None,
        refine: bool = True,
        learning_rate: float | str | None = None,
        batch_size: int | str | None = None,
        standardize: bool = False,
        tol: float | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        intervals: bool = False,
        missing: str = "error",
        offset_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        _settings.keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Most activations cannot reach a negative target.
        tags.regressor_tags.poor_score = True
        return tags

    @property
    def activation_(self) -> Activation:
        """The activation as a function of the score, `X @ coef_ + intercept_`."""
        check_is_fitted(self)
        return Activation(self._model)

    def _neuron_settings(self) -> dict[str, Any]:
        rate, size = (None if value == "auto" else value for value in (self.learning_rate, self.batch_size))
        return {
            "activation": _settings.word("activation", self.activation),
            "solver": _settings.word("solver", self.solver),
            "alpha": _settings.alpha(self.alpha),
            "l1_ratio": _settings.number("l1_ratio", self.l1_ratio),
            "standardize": _settings.flag("standardize", self.standardize),
            "clip": _settings.clip(self.clip),
            "radius": _settings.optional_number("radius", self.radius),
            "refine": _settings.flag("refine", self.refine),
            "learning_rate": _settings.optional_number("learning_rate", rate),
            "batch_size": _settings.count("batch_size", size),
        }

    def _engine_settings(self) -> dict[str, Any]:
        settings = self._neuron_settings()
        for name in ("learning_rate", "batch_size"):
            _settings.warn_if_idle(name, settings[name] is not None and self.solver == "newton", "with newton")
        _settings.warn_if_idle("l1_ratio", self.l1_ratio != 0 and _settings.is_zero(self.alpha), "with alpha=0")
        return settings

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "NeuronRegressor":
        """Takes one SGD step on these rows, or one for each `batch_size` of them, whatever the solver."""
        options = _settings.options(self, _inputs.column_names(X))
        rows = computed({"X": X, "y": self._target(X, y), "sample_weight": sample_weight, "offset": offset})
        if self.__sklearn_is_fitted__():
            previous, data, schema = self._current(), self._batch(**rows), self._schema()
            names = list(getattr(self, "feature_names_in_", [name for name, _ in previous.columns()])) or None
        else:
            previous, names = None, _inputs.column_names(X)
            reader = self._training_reader(rows["X"], rows["y"], options)
            data, schema = reader.decided(reader(**rows))
        settings = json.dumps(self._neuron_settings() | _settings.shared(self, options))
        model = _native.partial_fit(settings, data, previous)
        schema.record_in(model)
        self._adopt(model, np.empty(0), names, {"n_iter_": getattr(self, "n_iter_", 0) + 1})
        return self
