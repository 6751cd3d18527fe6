"""The ways in that sparse data has: the span of the rows, columns alone, a stored Hessian, and unused columns."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from sklearn import linear_model

from osculate import GLMRegressor, LogisticRegression
from reference import LOSSES, targets, terms


def documents(rng, rows=1200, words=20_000, length=60):
    """Word counts by Zipf's law."""
    chances = 1 / np.arange(1, words + 1)
    drawn = rng.choice(words, (rows, length), p=chances / chances.sum())
    X = sp.csr_matrix((np.ones(drawn.size), (np.repeat(np.arange(rows), length), drawn.ravel())), (rows, words))
    scores = X @ rng.normal(size=(words, 3))
    return X, (scores - scores.mean(axis=0)) / scores.std(axis=0)


def estimator(loss, **settings):
    return LogisticRegression(**settings) if loss in ("logistic", "softmax") else GLMRegressor(loss=loss, **settings)


def slopes(model, loss, X, y, weight, offset=0):
    """Of the mean loss, for the coefficients and for the intercepts."""
    scores = X @ np.atleast_2d(model.coef_).T + model.intercept_ + np.reshape(offset, (-1, 1))
    pulls = terms(loss, y[weight > 0], scores[weight > 0])[1] * (weight[weight > 0] / weight.sum())[:, None]
    return (X[weight > 0].T @ pulls).T, pulls.sum(axis=0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_wide_text_reaches_the_optimum_in_few_passes(rng, loss, intercept):
    X, signal = documents(rng)
    y, weight = targets(rng, loss, signal), rng.exponential(size=1200) * (rng.random(1200) > 0.05)
    offset = None if loss == "softmax" else rng.normal(size=1200) / 3
    model = estimator(loss, alpha=1e-3, fit_intercept=intercept).fit(X, y, weight, offset)
    of_weights, of_intercepts = slopes(model, loss, X, y, weight, 0 if offset is None else offset)
    assert model.report_.certified
    assert np.square(of_weights + 1e-3 * model.coef_).sum() / 2e-3 < 1e-6
    assert not intercept or np.abs(of_intercepts).max() < 1e-5
    plain = estimator(loss, alpha=1e-3, fit_intercept=intercept, preconditioner="diagonal").fit(X, y, weight, offset)
    assert model.report_.objective == pytest.approx(plain.report_.objective, abs=1e-8)
    # Each class has a direction of its own, which suits many classes better than three.
    assert model.report_.passes < (1.2 if loss == "softmax" else 0.7) * plain.report_.passes


def test_wide_text_with_raw_numbers_and_many_classes_matches_the_diagonal(rng):
    X, signal = documents(rng)
    X = sp.hstack([X, 2000 + rng.normal(size=(1200, 1)), 1e4 * rng.normal(size=(1200, 1))], format="csr")
    y = np.digitize(signal[:, 0], np.linspace(-1.5, 1.5, 10))
    for standardize in (False, True):
        ours, plain = (
            LogisticRegression(alpha=0.03, standardize=standardize, preconditioner=name).fit(X, y)
            for name in ("auto", "diagonal")
        )
        assert ours.report_.status == "converged"
        assert ours.report_.objective == pytest.approx(plain.report_.objective, rel=1e-7)


def test_max_iter_holds_in_the_span_of_the_rows(rng):
    X, signal = documents(rng)
    with pytest.warns(Warning, match="max_iter"):
        model = LogisticRegression(alpha=1e-6, max_iter=4).fit(X, signal[:, 0] > 0)
    assert (model.report_.status, model.n_iter_) == ("max_iter", 4)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("loss", ["logistic", "squared", "poisson"])
def test_a_wide_lasso_meets_its_conditions(rng, loss, l1_ratio):
    X, signal = documents(rng)
    y, weight, offset = targets(rng, loss, signal), rng.exponential(size=1200), rng.normal(size=1200) / 3
    model = estimator(loss, alpha=3e-3, l1_ratio=l1_ratio).fit(X, y, weight, offset)
    of_weights, of_intercept = slopes(model, loss, X, y, weight, offset)
    coef, lasso = np.ravel(model.coef_), 3e-3 * l1_ratio
    smooth = of_weights[0] + (3e-3 - lasso) * coef
    assert model.report_.certified
    assert np.count_nonzero(coef) > 100
    assert np.abs(smooth).max() < lasso * (1 + 1e-4)
    np.testing.assert_allclose(smooth[coef != 0], -lasso * np.sign(coef[coef != 0]), rtol=1e-4)
    assert abs(of_intercept[0]) < 1e-7


@pytest.mark.parametrize("settings", [{"alpha": 1e-3}, {"alpha": "auto"}, {"alpha": 1e-3, "l1_ratio": 1}], ids=str)
def test_columns_that_no_row_has_change_nothing(rng, settings):
    X = sp.random(3000, 200, 0.03, format="csr", random_state=rng)
    y, weight = X @ rng.normal(size=200) + rng.logistic(size=3000) > 0, (np.arange(3000) > 30) * 1.0
    places = np.sort(rng.choice(50_000, 200, replace=False))
    hashed = sp.csr_matrix((X.data, places[X.indices], X.indptr), (3000, 50_000))
    narrow, wide = (LogisticRegression(random_state=0, **settings).fit(rows, y, weight) for rows in (X, hashed))
    np.testing.assert_allclose(wide.coef_[:, places], narrow.coef_, atol=1e-3)
    assert not np.delete(wide.coef_, places).any()


@pytest.mark.parametrize("intercept", [True, False])
def test_many_levels_with_no_penalty_match_lsqr_in_few_passes(rng, intercept):
    first = rng.integers(2500, size=40_000)
    frame = pd.DataFrame({"a": first, "b": (first + rng.integers(40, size=40_000)) % 2500}).astype("category")
    frame["x"] = 100 + rng.normal(size=40_000)
    y, weight = 2 * frame.x + np.sin(first) + rng.normal(size=40_000), rng.exponential(size=40_000)
    model = GLMRegressor(fit_intercept=intercept).fit(frame, y, weight)
    indicators = [sp.csr_matrix((np.ones(40_000), (np.arange(40_000), frame[name].cat.codes))) for name in "ab"]
    X = sp.hstack([*indicators, (frame.x - 100).to_numpy()[:, None]])
    best = scipy.sparse.linalg.lsqr(sp.diags(np.sqrt(weight)) @ X, np.sqrt(weight) * y, atol=1e-13, btol=1e-13)[0]
    np.testing.assert_allclose(model.predict(frame), X @ best, atol=1e-5)
    assert model.report_.status == "converged"
    assert model.report_.passes < 40


def test_alpha_is_refined_to_near_the_best_of_a_fine_grid(rng):
    for signal in (0.05, 0.07, 0.1, 0.14):
        X = rng.normal(size=(150, 100))
        y = X @ rng.normal(size=100) * signal + rng.normal(size=150) / 2
        fine = linear_model.RidgeCV(150 * np.logspace(-3, 1, 401)).fit(X, y).alpha_ / 150
        model = GLMRegressor(alpha="auto").fit(X, y)
        assert abs(np.log(model.alpha_ / fine)) < 0.15
        assert np.all(np.diff(model.path_.alphas) < 0)


def test_a_frame_is_read_alike_on_any_number_of_threads(rng):
    frame = pd.DataFrame({name: rng.integers(3 + len(name), size=200_000) for name in ("a", "bb", "ccc")})
    frame = frame.astype("category").assign(x=rng.normal(size=200_000), z=rng.integers(9, size=200_000))
    y = frame.x + frame.a.cat.codes * frame.z + frame.ccc.cat.codes
    X = np.c_[pd.get_dummies(frame), np.ones(200_000)].astype(float)
    for threads in (1, 3):
        fitted = GLMRegressor(n_jobs=threads).fit(frame, y).predict(frame)
        np.testing.assert_allclose(fitted, X @ np.linalg.lstsq(X, y, rcond=1e-10)[0], atol=1e-6)
