import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import Bounds, brentq, minimize
from scipy.special import logsumexp, softmax
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import d2_tweedie_score, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from osculate import GLMRegressor, LogisticRegression
from reference import LOSSES, Case, plain, targets, terms


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("alpha", [0.0, 1e-2])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_loss_with_weights_and_offsets(rng, loss, alpha, intercept):
    offset = None if loss == "softmax" else rng.normal(size=200)
    case = replace(plain(rng, loss, alpha=alpha), weight=rng.exponential(size=200), offset=offset, intercept=intercept)
    model = case.fit()
    assert case.excess(model) < 1e-12
    assert model.report_.objective == pytest.approx(float(case.value(model)), rel=1e-12)
    assert case.fit(warm_start=True).fit(case.X, case.y, case.weight, case.offset).n_iter_ <= 1


@pytest.mark.parametrize("loss", LOSSES)
def test_weights_equal_repeated_rows(rng, loss):
    case, counts = plain(rng, loss, n=60), rng.integers(0, 4, 60)
    for settings in ({}, {"alpha": "auto", "standardize": True}):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            weighted = replace(case, weight=counts).fit(**settings)
            repeated = replace(case, X=case.X.repeat(counts, axis=0), y=case.y.repeat(counts)).fit(**settings)
        np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson", "squared"])
@pytest.mark.parametrize("preconditioner", ["auto", "sample", "leverage", "hadamard", "diagonal"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])
def test_preconditioners_reach_the_same_optimum(rng, loss, preconditioner, convert):
    case = plain(rng, loss, n=9000, d=40, alpha=1e-5)
    case.X = case.X * (rng.random(case.X.shape) < 0.15) * np.logspace(-1, 2, 40)
    model, exact = case.fit(convert, preconditioner=preconditioner), case.fit(preconditioner="exact", tol=1e-12)
    assert model.report_.certified
    assert -1e-13 <= case.value(model) - case.value(exact) <= model.report_.gap


@pytest.mark.parametrize("loss", ["logistic", "softmax", "squared"])
@pytest.mark.parametrize("intercept", [True, False])
def test_nested_categories_need_few_passes_under_the_diagonal(rng, loss, intercept):
    start, end, hour = rng.integers(0, [12, 9, 4], size=(30_000, 3)).T
    X = OneHotEncoder().fit_transform(np.column_stack([start, end, hour, 9 * start + end, 4 * start + hour]))
    case = Case(loss, X.toarray(), targets(rng, loss, X @ rng.normal(size=(X.shape[1], 3)) / 3), 1e-7)
    case.intercept = intercept
    model, exact = case.fit(sp.csr_matrix, preconditioner="diagonal"), case.fit(preconditioner="exact", tol=1e-12)
    assert model.report_.certified and model.report_.passes < 100
    assert -1e-13 <= case.value(model) - case.value(exact) <= model.report_.gap


def test_wide_data_matches_the_closed_form(rng):
    X, y = sp.random(300, 20_000, density=0.01, random_state=0, format="csr"), rng.normal(size=300)
    model = GLMRegressor(alpha=1e-7, fit_intercept=False).fit(X, y)
    expected = X.T @ np.linalg.solve((X @ X.T).toarray() + 300e-7 * np.eye(300), y)
    assert model.report_.certified
    np.testing.assert_allclose(model.coef_, expected, atol=1e-7)


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
def test_matches_scikit_learn(rng, loss, class_weight):
    case, weight = plain(rng, loss), rng.exponential(size=200)
    settings = {"C": 0.3, "class_weight": class_weight, "solver": "newton-cholesky", "tol": 1e-12}
    ours = LogisticRegression(**settings).fit(case.X, case.y, weight)
    theirs = linear_model.LogisticRegression(**settings).fit(case.X, case.y, weight)
    for method in ("decision_function", "predict_proba", "predict_log_proba", "predict"):
        np.testing.assert_allclose(getattr(ours, method)(case.X), getattr(theirs, method)(case.X), atol=1e-8)
    assert (ours.coef_.shape, ours.intercept_.shape) == (theirs.coef_.shape, theirs.intercept_.shape)


def test_standardize_equals_scaling_the_numeric_columns(rng):
    case, flag = plain(rng, "logistic"), rng.integers(2, size=(200, 1))
    raw = np.hstack([case.X * [1e-3, 1, 10, 1e3, 1e6] + 5, flag, np.full((200, 1), 0.1)])
    scaled = np.hstack([StandardScaler().fit_transform(case.X), flag])
    ours = LogisticRegression(alpha=0.1, standardize=True).fit(raw, case.y)
    theirs = LogisticRegression(alpha=0.1).fit(scaled, case.y)
    np.testing.assert_allclose(ours.decision_function(raw), theirs.decision_function(scaled), atol=1e-9)
    assert ours.fit(raw, case.y, rng.exponential(size=200)).coef_[0, -1] == 0


@pytest.mark.parametrize("rows", [8, 200, 5000])
def test_collinear_columns_give_the_minimum_norm(rng, rows):
    base = rng.normal(size=(rows, 10))
    X, y = np.column_stack([base, 3 * base[:, 0] - base[:, 1] + 2, np.full(rows, 5.0)]), rng.normal(size=rows)
    model = GLMRegressor().fit(X, y)
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0), rcond=1e-11) @ y, atol=1e-10)
    assert model.report_.status == "converged"
    assert rows == 8 or "'x0', 'x1', 'x10', 'x11'" in model.report_.notes[0]


@pytest.mark.parametrize("rows", [200, 50_000])
@pytest.mark.parametrize("kind", ["complete", "quasi", "softmax", "poisson"])
def test_separable_data_is_named(rng, kind, rows):
    case = plain(rng, kind if kind in LOSSES else "logistic", n=rows, alpha=0.0)
    frame = pd.DataFrame(case.X, columns=list("abcde"))
    frame["culprit"] = case.y + rng.random(rows) / 2 if kind == "complete" else (case.y == 0) & (rng.random(rows) < 0.2)
    with pytest.warns(ConvergenceWarning, match=r"separable.*'culprit'.*penalty"):
        model = case.estimator().fit(frame, case.y)
    assert model.report_.status == "separable" and model.n_iter_ < 40
    assert np.isfinite(model.coef_).all() and (kind != "complete" or model.score(frame, case.y) == 1)


def test_an_early_stop_warns(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = plain(rng, "logistic").fit(max_iter=1)
    assert (model.report_.status, model.n_iter_, len(model.report_.history)) == ("max_iter", 1, 1)


@pytest.mark.parametrize(
    ("loss", "y", "weight", "message"),
    [
        ("poisson", [1, 2, -1, 3], None, "row 2.*-1.*poisson"),
        ("gamma", [1, 0, 1, 3], None, "row 1.*gamma"),
        ("poisson", [0, 0, 0, 0], None, "no target is above zero"),
        ("squared", [1, 2, 3, 4], [1, 1, 1, -2], "row 3.*weight is negative"),
        ("squared", [1, np.nan, 3, 4], None, "row 1.*NaN"),
        ("squared", [1, 2, 3], None, "inconsistent lengths"),
        ("logistic", ["a"] * 4, None, "only one class"),
    ],
)
def test_bad_targets_are_refused(loss, y, weight, message):
    model = LogisticRegression() if loss == "logistic" else GLMRegressor(loss=loss)
    with pytest.raises(ValueError, match=message):
        model.fit(np.arange(4.0)[:, None], y, weight)


@pytest.mark.parametrize("alpha", [0.0, 1e-3])
@pytest.mark.parametrize("size", [5e19, 1e-208, 1e200, 1e-30])
def test_extreme_columns_are_solved_or_named(rng, size, alpha):
    case = plain(rng, "logistic", alpha=alpha)
    try:
        model = replace(case, X=case.X * [1, size, 1, 1, 1]).fit()
    except ValueError as error:
        assert "'x1'" in str(error) and not 1e-100 < size < 1e100
    else:
        assert model.report_.status == "converged" and np.isfinite(model.coef_).all()


def test_warm_start_after_a_change_equals_a_cold_fit(rng):
    two, three = plain(rng, "logistic"), plain(rng, "softmax")
    model = two.fit(warm_start=True)
    for case in (three, replace(three, X=three.X[:, :3]), replace(three, X=1e6 * three.X[:, :3])):
        np.testing.assert_allclose(model.fit(case.X, case.y).coef_, case.fit().coef_, rtol=1e-8)


def test_a_failed_refit_changes_nothing(rng):
    case = plain(rng, "logistic")
    model = case.fit()
    before = model.predict_proba(case.X)
    with pytest.raises(ValueError, match=r"row 0, column 'x0'.*NaN"):
        model.fit(np.full((3, 2), np.nan), ["x", "y", "z"])
    assert model.n_features_in_ == 5 and (model.predict_proba(case.X) == before).all()


def test_class_weight_allows_an_absent_class_but_not_a_misspelt_one(rng):
    X, y = rng.normal(size=(20, 2)), ["cat", "dog"] * 10
    assert len(LogisticRegression(class_weight={"cat": 1, "dog": 2, "eel": 3}).fit(X, y).classes_) == 2
    with pytest.raises(ValueError, match=r"'dgo'"):
        LogisticRegression(class_weight={"cat": 1, "dgo": 2}).fit(X, y)


def test_exposure_fits_rates_and_scores_inside_a_search(rng):
    frame = pd.DataFrame({"age": rng.normal(size=600), "years": rng.uniform(0.1, 2, 600)})
    y = rng.poisson(frame.years * np.exp(frame.age)) * 1.0
    model = GLMRegressor(loss="tweedie", exposure_column="years").fit(frame, y)
    rates = linear_model.TweedieRegressor(power=1.5, alpha=0, solver="newton-cholesky", tol=1e-12)
    rates = rates.fit(frame[["age"]], y / frame.years, frame.years).predict(frame[["age"]])
    np.testing.assert_allclose(model.predict(frame), rates * frame.years, rtol=1e-8)
    expected = d2_tweedie_score(y / frame.years, rates, sample_weight=frame.years, power=1.5)
    assert model.score(frame, y) == pytest.approx(expected)
    assert GridSearchCV(model, {"alpha": [100.0, 1e-3]}).fit(frame, y).best_params_ == {"alpha": 1e-3}
    idle = pd.concat([frame, pd.DataFrame({"age": [9.0], "years": [0.0]})])
    np.testing.assert_allclose(model.fit(idle, np.r_[y, 0]).predict(frame), rates * frame.years, rtol=1e-8)


def test_a_model_fitted_with_an_offset_needs_one(rng):
    case = replace(plain(rng, "poisson"), offset=rng.normal(size=200))
    model = case.fit()
    expected = np.exp(case.X @ model.coef_ + model.intercept_ + case.offset)
    np.testing.assert_allclose(model.predict(case.X, offset=case.offset), expected)
    with pytest.raises(ValueError, match="offset"):
        model.predict(case.X)


def assert_optimal(model, loss, X, y, alpha, l1_ratio=0.0, tolerance=1e-3):
    """The conditions for a minimum, from the coefficients alone. The tolerance is a share of the penalty's slope."""
    coef = np.atleast_2d(model.coef_).T
    scores = X @ coef + model.intercept_
    if loss == "softmax":
        # `terms` would also make a Hessian of classes x classes for each row.
        losses, slopes = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y], softmax(scores, axis=1)
        slopes[np.arange(len(y)), y] -= 1
    else:
        losses, slopes, _ = terms(loss, y, scores)
    gradient = (X.T @ slopes) / len(y) / alpha + (1 - l1_ratio) * coef
    slack = tolerance * (l1_ratio + (1 - l1_ratio) * np.abs(coef).max())
    assert np.abs(gradient[coef == 0]).max(initial=0) <= l1_ratio + slack
    np.testing.assert_allclose(gradient[coef != 0], -l1_ratio * np.sign(coef[coef != 0]), rtol=0, atol=slack)
    np.testing.assert_allclose(slopes.mean(axis=0) / alpha, 0, atol=slack, err_msg="the intercepts")
    penalty = alpha * ((1 - l1_ratio) / 2 * (coef**2).sum() + l1_ratio * np.abs(coef).sum())
    assert (model.report_.status, model.report_.certified) == ("converged", True)
    assert model.report_.objective == pytest.approx(float(losses.mean() + penalty), rel=1e-10)


def elastic_net_optimum(case, l1_ratio):
    """Coefficients and F*, by SciPy on the smooth problem in w = u - v, with u and v not negative."""
    X, (n, d), k = sp.csr_matrix(case.X), case.X.shape, 3 if case.loss == "softmax" else 1
    l1, l2 = case.alpha * l1_ratio, case.alpha * (1 - l1_ratio)

    def value_and_gradient(variables):
        u, v = variables[:-k].reshape(2, d, k)
        losses, slopes, _ = terms(case.loss, case.y, X @ (u - v) + variables[-k:])
        smooth = X.T @ slopes / n + l2 * (u - v)
        value = losses.mean() + l2 / 2 * ((u - v) ** 2).sum() + l1 * (u + v).sum()
        return float(value), np.r_[l1 + smooth.ravel(), l1 - smooth.ravel(), slopes.mean(axis=0)]

    lower = np.r_[np.zeros(2 * d * k), np.full(k, -np.inf)]
    settings = {"jac": True, "bounds": Bounds(lower), "options": {"ftol": 0, "gtol": 1e-10}}
    found = minimize(value_and_gradient, np.zeros(len(lower)), method="L-BFGS-B", **settings)
    return np.subtract(*found.x[:-k].reshape(2, d, k)).T, found.fun


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize(("rows", "width", "convert"), [(300, 20, np.asarray), (150, 1500, sp.csr_matrix)])
def test_elastic_net_meets_the_optimality_conditions(rng, loss, l1_ratio, rows, width, convert):
    case = plain(rng, loss, n=rows, d=width, alpha=0.01)
    case.X = case.X * (rng.random(case.X.shape) < 0.1 + 10 / width)
    model = case.fit(convert, l1_ratio=l1_ratio, tol=1e-10)
    assert_optimal(model, loss, case.X, case.y, case.alpha, l1_ratio, tolerance=1e-4)
    expected, optimum = elastic_net_optimum(case, l1_ratio)
    assert model.report_.objective == pytest.approx(optimum, rel=1e-9)
    np.testing.assert_allclose(np.atleast_2d(model.coef_), expected, atol=1e-4)
    assert np.count_nonzero(expected) > 0 and ((np.atleast_2d(model.coef_) == 0) == (expected == 0)).all()


def test_elastic_net_matches_scikit_learn(rng):
    case = plain(rng, "squared", n=100, d=300)
    ours = GLMRegressor(alpha=0.05, l1_ratio=0.9).fit(case.X, case.y)
    theirs = linear_model.ElasticNet(alpha=0.05, l1_ratio=0.9, tol=1e-14, max_iter=100_000).fit(case.X, case.y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_leave_one_out_scores_are_near_the_true_ones(rng, loss):
    case = plain(rng, loss, n=300, d=30 if loss == "logistic" else 15)
    path = case.fit(alpha="auto").path_
    alpha, score = path.alphas[-1], path.scores[-1]
    assert path.method == "leave-one-out" and (path.alphas[:-1] / path.alphas[1:] <= 10**0.5 + 1e-9).all()
    without = LogisticRegression(alpha=alpha * 300 / 299)
    keep = ~np.eye(300, dtype=bool)
    left_out = [without.fit(case.X[rows], case.y[rows]).predict_proba(case.X[~rows])[0] for rows in keep]
    assert score == pytest.approx(log_loss(case.y, left_out), rel=0.01)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_automatic_alpha_is_near_the_best_for_new_rows(rng, l1_ratio):
    case = plain(rng, "logistic", n=20_400, d=60)
    order = np.argsort(case.y[:400])
    X, y, test = case.X[order], case.y[order], (case.X[400:], case.y[400:])

    def loss_at(alpha):
        return log_loss(test[1], LogisticRegression(alpha=alpha, l1_ratio=l1_ratio).fit(X, y).predict_proba(test[0]))

    assert loss_at("auto") <= 1.02 * min(map(loss_at, np.logspace(-4, 0, 9)))


@pytest.mark.filterwarnings("ignore:the best alpha")
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_automatic_alpha_on_tiny_tables(l1_ratio):
    model = LogisticRegression(alpha="auto", l1_ratio=l1_ratio).fit([[0.0], [1.0], [2.0], [2.5]], list("abcc"))
    assert list(model.classes_) == list("abc") and model.alpha_ in model.path_.alphas


def test_automatic_alpha_warns_at_an_end(rng):
    X = rng.normal(size=(100, 3))
    with pytest.warns(UserWarning, match="end of the range"):
        GLMRegressor(alpha="auto").fit(X, X.sum(axis=1))


def test_what_cannot_fit_is_refused(rng):
    with pytest.raises(MemoryError, match="memory limit"):
        GLMRegressor(preconditioner="exact", memory_limit="10MB").fit(rng.normal(size=(5, 3000)), np.arange(5))


def test_ten_thousand_classes_fit_in_little_memory(rng):
    """Class c has one row, at angle 2 pi c / k on a circle. By symmetry its coefficients are a multiple of that row."""
    k, alpha = 10_000, 1e-2
    angles = 2 * np.pi * np.arange(k) / k
    X, y = np.column_stack([np.cos(angles), np.sin(angles)]), rng.permutation(k)
    model = LogisticRegression(alpha=alpha, memory_limit="50MB").fit(X[y], y)
    # A row's scores are then r cos(angle) over all the angles, which leaves F a function of r alone.
    r = brentq(lambda r: softmax(r * X[:, 0]) @ X[:, 0] - 1 + alpha * k * r, 0, 100, xtol=1e-14)
    assert model.report_.status == "converged"
    assert model.report_.objective == pytest.approx(logsumexp(r * X[:, 0]) - r + alpha * k * r**2 / 2, rel=1e-10)
    np.testing.assert_allclose(model.coef_, r * X, rtol=0, atol=1e-4 * r)
    np.testing.assert_allclose(model.intercept_, model.intercept_.mean(), atol=1e-3)


def wide_sparse(rng, rows, width, entries):
    """Rows like those of text: a few columns are common, and most are rare."""
    columns = rng.permutation(width)[(width * rng.random(rows * entries) ** 2).astype(int)]
    places = np.arange(rows).repeat(entries), columns
    return sp.csr_matrix((rng.exponential(size=rows * entries), places), shape=(rows, width))


@pytest.mark.parametrize(("rows", "entries"), [(500, 400), (20_000, 20)])
def test_a_ridge_logistic_of_seventy_thousand_coefficients(rng, rows, entries):
    X = wide_sparse(rng, rows, 70_000, entries)
    y = targets(rng, "logistic", X @ rng.normal(size=(70_000, 1)) / np.sqrt(entries) + 1)
    model = LogisticRegression(alpha=1e-4, tol=1e-10).fit(X, y)
    assert_optimal(model, "logistic", X, y, 1e-4)
    assert np.count_nonzero(model.coef_) > 30_000


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_lasso_of_seventy_thousand_coefficients(rng, loss):
    X = wide_sparse(rng, 3000, 70_000, 60)
    y = targets(rng, loss, X @ (rng.normal(size=(70_000, 1)) * (rng.random((70_000, 1)) < 0.05)) + 1)
    alpha = np.abs(X.T @ (y - y.mean())).max() / len(y) / 10
    model = Case(loss, X, y, alpha).fit(sp.csr_matrix, l1_ratio=1)
    assert_optimal(model, loss, X, y, alpha, l1_ratio=1)
    support = np.flatnonzero(model.coef_)
    assert 100 < len(support) < len(y) and support.max() > 2**16


@pytest.mark.parametrize(
    ("classes", "width", "convert", "l1_ratio", "tol"),
    [
        (320, 100, sp.csr_matrix.toarray, 0.0, 1e-10),
        (40, 2000, sp.csr_matrix, 0.0, 1e-10),
        (40, 2000, sp.csr_matrix, 0.5, 1e-8),
    ],
)
def test_a_softmax_of_more_than_thirty_thousand_coefficients(rng, classes, width, convert, l1_ratio, tol):
    X = wide_sparse(rng, 2000, width, 20)
    y = targets(rng, "softmax", X @ rng.normal(size=(width, classes)) / 3)
    y[:classes] = np.arange(classes)
    model = LogisticRegression(alpha=1e-3, l1_ratio=l1_ratio, tol=tol).fit(convert(X), y)
    assert model.coef_.shape == (classes, width) and model.coef_.size > 30_000
    assert_optimal(model, "softmax", X, y, 1e-3, l1_ratio)


@pytest.mark.large
def test_more_than_two_billion_entries(rng):
    block = rng.normal(size=(4096, 64)).astype(np.float32)
    y = block @ np.arange(64.0) + 1
    X = np.tile(block, (8200, 1))
    assert X.size > 2**31
    np.testing.assert_allclose(GLMRegressor().fit(X, np.tile(y, 8200)).coef_, np.arange(64.0), atol=1e-6)
