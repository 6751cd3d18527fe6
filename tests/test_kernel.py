import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
from sklearn.datasets import make_moons
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from osculate import KernelClassifier, KernelRegressor
from reference import LOSSES, Case, targets, terms

KERNELS = ["rbf", "laplacian", "polynomial", "linear", "matern12", "matern32", "matern52"]


def gram(kernel, gamma, A, B):
    if kernel.startswith("matern"):
        return Matern(1 / gamma, nu=int(kernel[-2]) / 2)(A, B)
    return pairwise_kernels(A, B, kernel, filter_params=True, gamma=gamma, degree=3, coef0=1)


def estimator(loss, **settings):
    settings = {"standardize": False} | settings
    return KernelClassifier(**settings) if loss in ("logistic", "softmax") else KernelRegressor(loss=loss, **settings)


def problem(rng, loss, n, d):
    X = rng.normal(size=(n, d))
    return X, targets(rng, loss, np.sin(2 * X[:, :1] + X[:, 1:2] * [1, -1, 0]))


def whitened(model, loss, X, y, weight=None):
    """The model's objective, and features on which its penalty is a ridge."""
    inner, outer = (gram(model.kernel, model.gamma, A, model.centers_) for A in (model.centers_, X))
    factor, dual = np.linalg.cholesky(inner), np.atleast_2d(model.dual_coef_).T
    value = np.average(terms(loss, y, outer @ dual + model.intercept_)[0], weights=weight)
    features = scipy.linalg.solve_triangular(factor, outer.T, lower=True).T
    return value + model.alpha * np.square(factor.T @ dual).sum() / 2, features


def excess(model, loss, X, y, weight=None):
    """Against a dense solve on the centres that were kept."""
    value, features = whitened(model, loss, X, y, weight)
    case = Case(loss, features, y, model.alpha, weight)
    optimum = case.optimum()
    return (value - optimum) / (case.null() - optimum)


@pytest.mark.parametrize("d", [2, 28])
@pytest.mark.parametrize(
    ("kernel", "loss"), [(k, "logistic") for k in KERNELS] + [("rbf", loss) for loss in LOSSES[1:]]
)
def test_reaches_the_optimum_over_its_centres(rng, kernel, loss, d):
    (X, y), weight = problem(rng, loss, 1200, d), rng.exponential(size=1200)
    gamma = None if kernel == "linear" else 1 / d
    model = estimator(loss, kernel=kernel, gamma=gamma, alpha=1e-10, n_centers=25, tol=1e-8).fit(X, y, weight)
    model.gamma = 1 / d
    assert abs(excess(model, loss, X, y, weight)) < 1e-6
    assert model.report_.certified


def newton_on_whitened_features(loss, features, y, alpha):
    """In double precision, for problems too large for `Case`. One score a row."""
    Z, ridge = np.c_[features, np.ones(len(y))], np.r_[np.full(features.shape[1], alpha), 0]

    def at(w):
        with np.errstate(over="ignore", invalid="ignore"):
            value, slope, curvature = terms(loss, y, Z @ w[:, None])
        return value.mean() + ridge @ w**2 / 2, slope.ravel(), curvature.ravel()

    w = np.zeros(Z.shape[1])
    for _ in range(200):
        value, slope, curvature = at(w)
        gradient = slope @ Z / len(y) + ridge * w
        step = np.linalg.solve(Z.T * curvature @ Z / len(y) + np.diag(ridge), gradient)
        if step @ gradient < 1e-13:
            return value
        w -= next(step * length for length in 0.5 ** np.arange(60) if at(w - step * length)[0] < value)
    raise AssertionError("the reference solver did not converge")


@pytest.mark.parametrize("d", [2, 28])
@pytest.mark.parametrize(
    ("kernel", "loss"), [("rbf", "logistic"), ("rbf", "squared"), ("matern12", "poisson"), ("matern52", "logcosh")]
)
def test_sampled_preconditioners_reach_the_optimum_over_many_centres(rng, kernel, loss, d):
    X, y = problem(rng, loss, 8000, d)
    model = estimator(loss, kernel=kernel, gamma=1 / d, alpha=1e-10, n_centers=300, tol=1e-8).fit(X, y)
    value, features = whitened(model, loss, X, y)
    optimum, null = (newton_on_whitened_features(loss, some, y, 1e-10) for some in (features, features[:, :0]))
    assert abs(value - optimum) < 1e-6 * (null - optimum)
    assert model.report_.certified


def test_single_precision_tiles_reach_the_default_tolerance(rng):
    X, y = problem(rng, "logistic", 60_000, 6)
    settings = {"gamma": 0.2, "alpha": 1e-7, "centers": X[:200]}
    rough, tight = (estimator("logistic", tol=tol, **settings).fit(X, y) for tol in (1e-3, 1e-8))
    assert 0 <= rough.report_.objective - tight.report_.objective + 1e-6 < 1e-3 * (np.log(2) - tight.report_.objective)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "polynomial"])
@pytest.mark.parametrize("wide", [False, True])
def test_all_rows_as_centres_is_kernel_ridge(rng, kernel, wide):
    X = sp.random(250, 3000, density=0.01, format="csr", random_state=0) if wide else rng.normal(size=(250, 3))
    y = rng.normal(size=200)
    ours = estimator("squared", kernel=kernel, gamma=0.1, alpha=1e-3, fit_intercept=False, centers="uniform").fit(
        X[:200], y
    )
    theirs = KernelRidge(kernel=kernel, gamma=0.1, alpha=0.2).fit(X[:200], y)
    np.testing.assert_allclose(ours.predict(X[200:]), theirs.predict(X[200:]), atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "settings"), [(300, {}), (6000, {}), (6000, {"centers": "leverage", "n_centers": 80})]
)
def test_defaults_rival_an_svm_on_raw_units(rows, settings):
    X, y = make_moons(rows + 4000, noise=0.25, random_state=0)
    raw = X * [1e-3, 1e5] + [0, 1.7e9]
    model = KernelClassifier(**settings).fit(raw[:rows], y[:rows])
    assert model.score(raw[rows:], y[rows:]) >= SVC(C=10).fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) - 0.01
    rows_kept = {tuple(center) for center in model.centers_} & {tuple(row) for row in raw}
    assert len(rows_kept) == (len(model.centers_) if settings else 0)


def test_categories_equal_indicators(rng):
    frame = pd.DataFrame({"kind": rng.choice(list("abc"), 200), "size": rng.normal(size=200)})
    y, settings = np.sin(frame["size"]) * (frame.kind == "a"), {"gamma": 0.5, "alpha": 1e-4}
    X = np.column_stack([pd.get_dummies(frame.kind), frame["size"]])
    model = KernelRegressor(**settings).fit(frame, y)
    np.testing.assert_allclose(model.predict(frame), KernelRegressor(**settings).fit(X, y).predict(X), atol=1e-6)
    again = KernelRegressor(centers=model.centers_, **settings).fit(frame, y)
    np.testing.assert_allclose(again.predict(frame), model.predict(frame), atol=1e-6)


def test_gamma_words_are_those_of_svc(rng):
    X, y = problem(rng, "logistic", 50, 4)
    X = X * [1, 2, 3, 4] + [0, 5, 0, 1]
    assert estimator("logistic", gamma="scale", alpha=0.1).fit(X, y).gamma_ == pytest.approx(1 / (4 * X.var()))
    assert estimator("logistic", gamma="auto", alpha=0.1).fit(X, y).gamma_ == 0.25


def test_repeated_rows_and_centres(rng):
    X = np.vstack([np.zeros((5000, 2)), rng.normal(size=(3, 2))])
    model = KernelRegressor(alpha=1e-9).fit(X, X[:, 0])
    assert np.isfinite(model.gamma_) and len(model.centers_) == 4
    assert len(KernelRegressor(alpha=1e-3, centers=X[-10:]).fit(X, X[:, 0]).centers_) == 4


def test_refusals(rng):
    X, y = problem(rng, "squared", 3000, 2)
    with pytest.raises(ValueError, match="positive semi-definite"):
        KernelRegressor(kernel="polynomial", coef0=-1).fit(X, y)
    with pytest.raises(MemoryError, match=r"largest n_centers that fits is \d+") as refusal:
        KernelRegressor(n_centers=3000, memory_limit="5MB").fit(X, y)
    largest = int(str(refusal.value).split()[-1])
    assert KernelRegressor(n_centers=largest, memory_limit="5MB", alpha=1e-3).fit(X, y).report_.status == "converged"


def test_huge_polynomial_values_reach_the_optimum_of_small_ones(rng):
    X, y = problem(rng, "logistic", 20_000, 8)
    small, huge = (
        estimator(
            "logistic", kernel="polynomial", gamma=size, coef0=size, alpha=1e-6 * size**3, n_centers=150, tol=1e-8
        )
        for size in (1.0, 1e16)
    )
    assert huge.fit(X, y).report_.objective == pytest.approx(small.fit(X, y).report_.objective, abs=1e-8)
    assert huge.report_.passes < 2 * small.report_.passes


def test_a_sample_that_overshoots_costs_few_passes():
    """Many centres in few columns, under a tiny penalty. To cut every step short would take 22 passes on average."""
    passes = []
    for rng in map(np.random.default_rng, range(4)):
        X = rng.normal(size=(30_000, 5)) @ (rng.normal(size=(5, 5)) / np.sqrt(np.arange(1, 6))[:, None])
        y = rng.logistic(size=len(X)) < 2 * np.sin(X[:, 0]) * np.tanh(X[:, 1])
        model = KernelClassifier(alpha=1e-9, n_centers=400, random_state=0).fit(X, y)
        report = model.report_
        best = model.set_params(centers=model.centers_, n_centers=None, tol=1e-6).fit(X, y).report_.objective
        assert report.objective - best <= 5e-3 * (np.log(2) - best)
        passes.append(report.passes)
    assert np.mean(passes) < 19
