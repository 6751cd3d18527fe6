"""Kernel machines on Nystrom centres."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _settings
from ._base import Classifier, NamedCoefficients, Regressor
from ._explaining import Explained
from ._intervals import Intervals
from ._survival import Survival

# Wider centres that are mostly zeros are given as a sparse matrix.
_WIDEST_DENSE = 2000


class _Kernel(NamedCoefficients, Explained, Intervals):
    _kind = "kernel"
    _coefficients = "dual_coef_"

    @property
    def centers_(self) -> Any:
        """The centres that were kept, in your units, with a column for each of `coef_names_`."""
        check_is_fitted(self)
        starts, columns, values = self._model.centers()
        shape = len(starts) - 1, len(self._model.coefficient_names())
        centers = sp.csr_matrix((values, columns.astype(np.int64), starts), shape=shape)
        return centers if shape[1] > _WIDEST_DENSE and 4 * centers.nnz < shape[0] * shape[1] else centers.toarray()

    @property
    def gamma_(self) -> Any:
        """The gamma that was used, or one for each column. It is 1 in the coordinates of a learned kernel."""
        check_is_fitted(self)
        settings = json.loads(self._model.settings())
        if settings["kernel"] == "auto":
            return 1.0
        gamma = settings["gamma"]
        return np.array(gamma["by_column"]) if "by_column" in gamma else gamma["value"]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """For `kernel="auto"`, each column's share of how far scores move when a column is taken from another row."""
        check_is_fitted(self)
        shares = dict(self._model.feature_importances())
        if not shares:
            raise AttributeError("only a model with kernel='auto' has feature_importances_")
        return np.array([shares.get(name, 0.0) for name in getattr(self, "feature_names_in_", shares)])

    def _given_centers(self) -> Any:
        return None if isinstance(self.centers, str) else _inputs.table(self.centers)[0]

    def _kernel_settings(self) -> dict[str, Any]:
        kernel = _settings.word("kernel", self.kernel, {"gaussian": "rbf", "poly": "polynomial"})
        drawn, automatic = isinstance(self.centers, str), isinstance(self.n_centers, str) and self.n_centers == "auto"
        _settings.warn_if_idle("degree", self.degree != 3 and kernel != "polynomial", f"with the {kernel} kernel")
        _settings.warn_if_idle("coef0", self.coef0 != 1 and kernel != "polynomial", f"with the {kernel} kernel")
        _settings.warn_if_idle("gamma", self.gamma is not None and kernel == "linear", "with the linear kernel")
        if not drawn and not automatic:
            _settings.warn_if_idle("n_centers", self.n_centers != np.shape(self.centers)[0], "when centers are given")
        gamma: Any = "median" if self.gamma is None else self.gamma
        if np.ndim(gamma) == 1 and len(gamma):
            gamma = {"by_column": [_settings.number("gamma", each) for each in gamma]}
        elif not (isinstance(gamma, str) and gamma in ("median", "scale", "auto")):
            gamma = {"value": _settings.number("gamma", gamma, ("scale", "auto"))}
        return {
            "kernel": kernel,
            "gamma": gamma,
            "degree": _settings.count("degree", self.degree),
            "coef0": _settings.number("coef0", self.coef0),
            "n_centers": None if automatic else _settings.count("n_centers", self.n_centers),
            "centers": self.centers if drawn else "blended",
            "alpha": _settings.alpha(self.alpha),
            "solver": _settings.word("solver", self.solver),
            "standardize": _settings.flag("standardize", self.standardize),
        }


class KernelClassifier(Classifier, _Kernel):
    """Kernel logistic or softmax regression, with nothing to tune.

    Parameters
    ----------
    kernel : "rbf", "laplacian", "polynomial", "linear", "matern12", "matern32" or "matern52". "auto" learns the
        kernel from a raw table (see `feature_importances_`), and is the most accurate.
    gamma : a number, one for each column, None for the median distance, or "scale" or "auto" as in `SVC`.
    degree, coef0 : for the polynomial kernel.
    n_centers : "auto" is 2,000 + 3 sqrt(n), or every distinct row if they are fewer, within the memory limit.
    centers : "blended" mixes neighbouring rows. "uniform" and "leverage" keep training rows. Or give rows of your own.
    alpha : the weight of the squared RKHS norm, or "auto" to choose it (see `alpha_` and `path_`).
    standardize : whether the kernel sees numeric columns at unit variance.
    missing : "auto" fills missing cells for the learned kernel, and refuses them for any other.
    tol : the default is statistical accuracy. Below 1e-4, kernel values are in double precision.

    The others are as in `LogisticRegression`.
    """

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        gamma: ArrayLike | None = None,
        degree: int = 3,
        coef0: float = 1,
        n_centers: int | str = "auto",
        centers: Any = "blended",
        formula: str | None = None,
        crosses: Sequence[tuple[Any, Any]] | None = None,
        hash_bits: int | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        alpha: float | str | Sequence[float] = "auto",
        solver: str = "newton",
        standardize: bool = True,
        tol: float = 5e-3,
        link: str | None = None,
        ordinal: bool | Sequence[Any] = False,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        intervals: bool = False,
        missing: str = "auto",
        offset_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        _settings.keep_parameters(locals())

    def _engine_settings(self) -> dict[str, Any]:
        return self._kernel_settings() | _settings.classification_loss(self.ordinal)


class KernelRegressor(Survival, Regressor, _Kernel):
    """Kernel regression. The losses, `clip` and `y` are as in `GLMRegressor`, and the rest as in `KernelClassifier`."""

    _takes_several_targets = True

    def __init__(
        self,
        *,
        loss: str = "squared",
        link: str | None = None,
        power: float = 1.5,
        scale: float = 1.0,
        theta: float | str = "auto",
        quantile: float = 0.5,
        clip: float | str | None = None,
        kernel: str = "rbf",
        gamma: ArrayLike | None = None,
        degree: int = 3,
        coef0: float = 1,
        n_centers: int | str = "auto",
        centers: Any = "blended",
        formula: str | None = None,
        crosses: Sequence[tuple[Any, Any]] | None = None,
        hash_bits: int | None = None,
        reference: Mapping[Any, Any] | None = None,
        special: Mapping[Any, Sequence[float]] | None = None,
        categorical_features: Sequence[Any] | None = None,
        text_features: Sequence[Any] | None = None,
        alpha: float | str | Sequence[float] = "auto",
        solver: str = "newton",
        standardize: bool = True,
        tol: float = 5e-3,
        exposure_column: str | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        fit_intercept: bool = True,
        intervals: bool = False,
        missing: str = "auto",
        offset_column: str | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        _settings.keep_parameters(locals())

    def _engine_settings(self) -> dict[str, Any]:
        return self._kernel_settings() | _settings.regression_loss(self)
