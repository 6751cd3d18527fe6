"""Generalised linear models."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from . import _keys, _native, _settings
from ._base import Classifier, NamedCoefficients, Regressor
from ._intervals import Intervals
from ._report import Summary
from ._summaries import Summaries
from ._survival import Survival
from ._terms import SumOfTerms

_AS_NEWTON = dict.fromkeys(("lbfgs", "liblinear", "newton-cg", "newton-cholesky"), "newton")
_L1_RATIOS = {"l1": 1.0, "l2": 0.0}

# Solvers that the user has been told about.
_advised: set[str] = set()


class _Linear(NamedCoefficients, SumOfTerms, Intervals, Summaries):
    _kind = "linear"

    preconditioner: str
    standardize: bool
    alpha: Any
    l1_groups: Any
    monotone: Mapping[Any, str] | None

    def _linear_settings(self, solver: str) -> dict[str, Any]:
        preconditioner = _settings.word("preconditioner", self.preconditioner)
        _settings.warn_if_idle("preconditioner", preconditioner != "auto" and "newton" not in solver, f"with {solver}")
        standardize = _settings.flag("standardize", self.standardize)
        return {"solver": solver, "preconditioner": preconditioner, "standardize": standardize}

    def _with_columns(self, settings: dict[str, Any], names: list[Any] | None) -> dict[str, Any]:
        return settings | {
            "l1_groups": _settings.l1_groups(self.l1_groups, names),
            "monotone": _settings.monotone(self.monotone, names),
        }

    def path(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        alphas: Sequence[float] | None = None,
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> Bunch:
        """Fits all the rows at each of `alphas`, largest first, and leaves the estimator as it is.

        By default they are a list in `alpha`, or else 100 from one that leaves a lasso empty. It returns the `alphas`,
        and for each the `coefficients`, `intercepts`, `objectives` and estimated `gaps`.
        `names` is as `coef_names_`.
        """
        if alphas is None and _settings.is_sequence(self.alpha):
            alphas = self.alpha
        if not (alphas is None or (_settings.is_sequence(alphas) and len(alphas))):
            raise ValueError(f"alphas must be a list of numbers, not {alphas!r}")
        columns = {"y": self._target(X, y), "sample_weight": sample_weight, "offset": offset}
        settings = clone(self).set_params(**self._along(alphas))._engine_settings()
        posed = self._posed(settings, X, columns | _keys.follow_up(event, strata))
        text, coefficients = _native.path(posed.settings, posed.data)
        found = json.loads(text)
        for warning in found["warnings"]:
            warnings.warn(warning, UserWarning, stacklevel=2)
        if found["message"]:
            warnings.warn(found["message"], ConvergenceWarning, stacklevel=2)
        count, names = len(found["alphas"]), np.array(found["names"], dtype=object)
        outputs = (max(1, coefficients.size // max(1, count * len(names))),) if found["classes"] else ()
        return Bunch(
            **{name: np.array(found[name]) for name in ("alphas", "objectives", "gaps")},
            coefficients=coefficients.reshape(count, *outputs, len(names)),
            intercepts=np.reshape(found["intercepts"], (count, -1) if outputs else count),
            names=names,
        )

    def _along(self, alphas: Sequence[float] | None) -> dict[str, Any]:
        """The parameters that put these alphas in the place of its own."""
        return {"alpha": "auto" if alphas is None else alphas} | ({"C": 1.0} if hasattr(self, "C") else {})

    def summary(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        robust: bool | str = False,
        cluster: Any = None,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> Summary:
        """Standard errors, p-values, intervals and a test of each term, given the data of the fit.

        All else that the fit was given is used again, unless the model has been saved or the rows sorted.
        By default the errors are classical, unless those or overdispersion call for others. `robust` may be
        "classical", "overdispersed", or "HC0" to "HC3", and True is "HC0". `cluster` has one or two columns, and allows
        for any dependence among the rows that share a value. After a penalty, all is of the fit without it.
        """
        given = {"sample_weight": sample_weight, "offset": offset, "groups": groups, "times": times}
        return self._summary(X, y, robust, cluster, **given, **_keys.follow_up(event, strata))

    def leverage(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """How much each row's own target moves its fitted value, given the data of the fit, as `summary` is."""
        model = self._current()
        return model.leverage(self._data_of_fit(X, y, sample_weight=sample_weight, offset=offset))

    def _summary_on(self, X: Any) -> Summary | None:
        try:
            return self.summary(X, None if self._target_columns(X) else self._y)
        except ValueError:
            # They are other rows than those of the fit, and the effects say that they have no errors.
            return None


class LogisticRegression(Classifier, _Linear):
    """Logistic regression, or softmax regression for more than two classes.

    Parameters
    ----------
    C : the inverse penalty, as in scikit-learn: alpha = 1 / (C * total weight). `inf` for none.
    alpha : in place of C, the penalty on the mean loss. "auto" or a sequence chooses it (see `alpha_` and `path_`).
    l1_ratio : the L1 share of the penalty.
    l1_groups : makes that share a group lasso. "terms" takes in or leaves out each category or spline as a whole. Or
        give a label for each column, or a dict of labels for some, and those of one label go together.
    formula : the terms as R writes them, such as "log(income) + age*region". By default each column is one.
    crosses : pairs of categorical columns whose combinations get coefficients too, such as [("site", "ad")].
    hash_bits : hashes all indicators into 2^bits features, so that no list of levels is kept.
    categorical_features : columns to take as categories, even if they hold numbers or a new value in every row.
    text_features : columns to take as free text, beside those that are found to be.
    reference : for some categorical columns, the level that gets no coefficient, such as {"region": "north"}.
    special : for some columns of numbers, codes that each get an effect of their own, such as {"months": [999]}.
    monotone : "increasing" or "decreasing" for some numbers or ordered categories, by name.
    link : "logit", "probit" or "cloglog", for two classes or ordered ones.
    ordinal : for proportional odds (see `thresholds_`), the labels in order, or True if they have an order already.
    class_weight : "balanced", or a weight for each label.
    solver : "newton", "newton-path", or one of gd, nesterov, sgd, sag, saga, svrg and katyusha.
    preconditioner : "auto", "exact", "sample", "leverage", "hadamard" or "diagonal". All reach the same optimum.
    tol : the gap allowed, as a share of what the fit explains or leaves unexplained, whichever is less.
    max_iter : the most Newton steps or epochs.
    time_limit : in seconds. If it is too short for all the rows, the model is that of the largest sample that fits.
    standardize : whether the penalty sees numeric columns at unit variance. `coef_` is in your units either way.
    intervals : whether to keep what `predict_interval` needs.
    missing : "error", or "fill" to accept missing cells.
    offset_column : a column of a frame that is added to the score.
    memory_limit : bytes, or a size such as "2GB".
    penalty, dual, intercept_scaling : as scikit-learn has them. `penalty` wins over `l1_ratio`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        alpha: float | str | Sequence[float] | None = None,
        l1_ratio: float | None = 0.0,
        l1_groups: str | Sequence[Any] | Mapping[Any, Any] | None = None,
        formula: str | None = None,
        crosses: Sequence[tuple[Any, Any]] | None = None,
        hash_bits: int | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
        monotone: Mapping[Any, str] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        link: str | None = None,
        ordinal: bool | Sequence[Any] = False,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "newton",
        preconditioner: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        warm_start: bool = False,
        intervals: bool = False,
        missing: str = "error",
        offset_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
        penalty: str | None = "auto",
        dual: bool = False,
        intercept_scaling: float = 1,
    ) -> None:
        _settings.keep_parameters(locals())

    def _engine_settings(self) -> dict[str, Any]:
        solver = _settings.word("solver", self.solver, _AS_NEWTON)
        if solver in ("sag", "saga") and solver not in _advised:
            _advised.add(solver)
            warnings.warn(f"solver='newton' is usually faster than '{solver}'", UserWarning, stacklevel=4)
        if self.penalty not in (None, "none", "auto", "deprecated", "l1", "l2", "elasticnet"):
            raise ValueError(f"penalty must be 'l1', 'l2', 'elasticnet' or None, not {self.penalty!r}")
        if self.alpha is not None and self.C != 1:
            raise ValueError(f"give alpha or C, not both (alpha={self.alpha!r}, C={self.C!r})")
        unpenalised = self.penalty in (None, "none")
        _settings.warn_if_idle(
            "C or alpha",
            unpenalised and (self.C != 1 or not (self.alpha is None or _settings.is_zero(self.alpha))),
            "with penalty=None",
        )
        if unpenalised or float("inf") == self.C:
            alpha = {"value": 0.0}
        else:
            alpha = {"c": _settings.number("C", self.C)} if self.alpha is None else _settings.alpha(self.alpha)
        given = _settings.optional_number("l1_ratio", self.l1_ratio) or 0.0
        l1_ratio = _L1_RATIOS.get(str(self.penalty), given)
        _settings.warn_if_idle("l1_ratio", given not in (0, l1_ratio), f"with penalty={self.penalty!r}")
        _settings.warn_if_idle("l1_ratio", given != 0 and alpha == {"value": 0}, "with no penalty")
        loss = _settings.classification_loss(self.ordinal)
        return self._linear_settings(solver) | loss | {"alpha": alpha, "l1_ratio": l1_ratio}


class GLMRegressor(Survival, Regressor, _Linear):
    """A generalised linear model of numbers. `y` may have a column for each of several targets.

    Parameters
    ----------
    loss : "squared", "logcosh" or "quantile"; with a log link "poisson", "negative_binomial", "gamma" or "tweedie";
        "binomial" for shares, with their trials as weights; or "cox" for survival times (see `fit`).
    alpha : the penalty on the mean loss. "auto" or a sequence chooses it (see `alpha_` and `path_`).
    link : "logit", "probit" or "cloglog" for the binomial loss, and "identity" or "log" for the squared one.
    power : for the Tweedie loss, from 1 to 2.
    scale : for the log-cosh loss, the residual at which it turns from squared to absolute.
    theta : for the negative binomial loss, whose variance is mean + mean^2 / theta. "auto" estimates it as `theta_`.
    quantile : for the quantile loss, the share of the targets that should fall below the prediction.
    clip : "auto" leaves out the rows whose labels are wild, and a number cuts labels at that size. `diagnostics_` then
        has `n_clipped` and `clipped_rows`.
    exposure_column : a column E of a frame: y / E is fitted with weight E, and predictions are times E.

    The others are as in `LogisticRegression`.
    """

    _takes_several_targets = True

    def __init__(
        self,
        *,
        loss: str = "squared",
        alpha: float | str | Sequence[float] = 0.0,
        l1_ratio: float = 0.0,
        l1_groups: str | Sequence[Any] | Mapping[Any, Any] | None = None,
        formula: str | None = None,
        crosses: Sequence[tuple[Any, Any]] | None = None,
        hash_bits: int | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
        monotone: Mapping[Any, str] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        link: str | None = None,
        power: float = 1.5,
        scale: float = 1.0,
        theta: float | str = "auto",
        quantile: float = 0.5,
        clip: float | str | None = None,
        solver: str = "newton",
        preconditioner: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        warm_start: bool = False,
        intervals: bool = False,
        missing: str = "error",
        offset_column: str | None = None,
        exposure_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        _settings.keep_parameters(locals())

    def _engine_settings(self) -> dict[str, Any]:
        penalty = {"alpha": _settings.alpha(self.alpha), "l1_ratio": _settings.number("l1_ratio", self.l1_ratio)}
        _settings.warn_if_idle("l1_ratio", self.l1_ratio != 0 and _settings.is_zero(self.alpha), "with alpha=0")
        return self._linear_settings(_settings.word("solver", self.solver)) | _settings.regression_loss(self) | penalty
