"""Passes in single precision and on likely classes reach the same optimum, and a looser tolerance costs no more."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import log_softmax, softmax

from osculate import GLMRegressor, LogisticRegression

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def clusters(rng, rows, width, classes, apart=0.4):
    """Correlated columns about the centres of classes of very unequal sizes."""
    y = rng.choice(classes, rows, p=softmax(-np.log1p(np.arange(classes))))
    X = apart * rng.normal(size=(classes, width))[y] + rng.normal(size=(rows, width))
    return X @ (rng.normal(size=(width, width)) / np.arange(1, width + 1)[:, None] ** 0.5) / 2, y


def slopes(model, X, y, weights, alpha):
    """Of the objective in the coefficients and in the intercepts, with its value."""
    logs = log_softmax(X.astype(float) @ model.coef_.T + model.intercept_, axis=1)
    pulls = (np.exp(logs) - np.eye(logs.shape[1])[y]) * (weights / weights.sum())[:, None]
    value = -np.average(logs[np.arange(len(y)), y], weights=weights) + alpha / 2 * np.sum(model.coef_**2)
    return pulls.T @ X + alpha * model.coef_, pulls.sum(axis=0), value


@pytest.mark.parametrize("classes", [20, 70])
@pytest.mark.parametrize(
    ("kind", "scale", "shift"), [("f4", 1, 0), ("f8", 1, 0), ("f8", 1, 300), ("f8", 1e30, 0), ("f4", 1e-15, 0)]
)
def test_many_classes_end_at_the_optimum_in_double_precision(rng, classes, kind, scale, shift):
    X, y = clusters(rng, 5000, 64, classes, apart=0.7)
    X, weights, alpha = (scale * (X + shift)).astype(kind), rng.integers(3, size=5000) * 1.0, 1e-3 * scale**2
    model = LogisticRegression(alpha=alpha, tol=1e-10).fit(X, y, weights)
    of_coefficients, of_intercepts, value = slopes(model, X, y, weights, alpha)
    of_coefficients -= np.outer(of_intercepts, X.mean(axis=0))
    assert model.report_.certified and model.report_.objective == pytest.approx(value, rel=1e-11)
    assert np.sum(of_coefficients**2) / (2 * alpha) < 1e-6 and np.abs(of_intercepts).max() < 1e-5


@pytest.mark.parametrize("tol", [1e-2, 1e-5])
def test_a_loose_ending_in_single_precision_is_still_a_bound(rng, tol):
    X, y = clusters(rng, 40_000, 200, 2, apart=0.2)
    X = X.astype("f4")
    rough = LogisticRegression(tol=tol).fit(X, y).report_
    best = LogisticRegression(tol=1e-12, preconditioner="exact").fit(X.astype("f8"), y).report_
    assert rough.certified and -1e-13 < rough.objective - best.objective <= rough.gap


def tables(rng):
    X, y = clusters(rng, 60_000, 30, 6)
    rare = (rng.random((60_000, 6)) < 0.002) * 20.0
    wide = sp.random(4000, 20_000, 0.002, format="csr", random_state=rng)
    return {
        "tall softmax": (LogisticRegression(), np.c_[X, rare], y),
        "tall logistic": (LogisticRegression(), np.c_[X, rare], y == 0),
        "counts": (GLMRegressor(loss="poisson", alpha=1e-5), X, y),
        "least squares": (GLMRegressor(alpha=1e-5), *clusters(rng, 5000, 600, 5)),
        "wide softmax": (LogisticRegression(), *clusters(rng, 6000, 200, 12)),
        "many classes": (LogisticRegression(), *clusters(rng, 5000, 64, 70, apart=0.7)),
        "sparse": (LogisticRegression(C=100), wide, wide @ rng.normal(size=20_000) > 0),
        "lasso": (LogisticRegression(alpha=1e-3, l1_ratio=1), X, y == 0),
    }


def test_a_looser_tolerance_takes_no_more_passes(rng):
    for name, (model, X, y) in tables(rng).items():
        passes = [model.set_params(tol=tol).fit(X, y).report_.passes for tol in (1e-8, 1e-6, 1e-4, 1e-3, 1e-1)]
        # A proof may take a pass more or less.
        assert (passes <= np.minimum.accumulate(passes) + 2).all(), (name, passes)


def test_no_step_rises_where_single_precision_has_too_few_digits(rng):
    X, y = clusters(rng, 40_000, 200, 2, apart=0.2)
    X = X @ (rng.normal(size=(200, 200)) / np.arange(1, 201)[:, None] ** 1.5)
    report = LogisticRegression(C=np.inf).fit((X + 500 * X.std(axis=0)).astype("f4"), y).report_
    assert report.status == "converged" and max(step["objective"] for step in report.history) < np.log(2)
