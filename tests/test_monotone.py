"""Monotone plain terms, bands and ordered categories, against a general solver of bounded problems."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

import osculate
from command import fit, predict

GRADES = ["low", "fair", "good", "best"]
LOSSES = {
    "squared": (lambda score, y: (score - y) ** 2 / 2, lambda score: score),
    "poisson": (lambda score, y: np.exp(score) - y * score, np.exp),
    "binomial": (lambda score, y: np.logaddexp(0, score) - y * score, expit),
}


@pytest.fixture
def rows(rng):
    rank = rng.integers(0, 4, 800)
    rows = pd.DataFrame({"x": rng.uniform(0, 10, 800), "grade": pd.Categorical.from_codes(rank, GRADES, ordered=True)})
    rows["z"] = rows.x / 3 + rng.normal(size=800)
    score = rows.x / 10 - rows.z / 2 + np.array([0, 0.8, 0.2, 1])[rank]
    return rows.assign(y=1.0 * (rng.random(800) < expit(score)))


def bounded(features, y, loss, bounds, alpha=0):
    """The means of the best fit. The first feature is the intercept's."""
    value, mean = LOSSES[loss]

    def objective(weights):
        score, ridge = features @ weights, alpha * np.r_[0, weights[1:]]
        return value(score, y).mean() + ridge @ weights / 2, features.T @ (mean(score) - y) / len(y) + ridge

    start, exact = np.zeros(features.shape[1]), {"ftol": 0, "gtol": 1e-12}
    return mean(features @ minimize(objective, start, jac=True, bounds=bounds, options=exact).x)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("estimator", [osculate.GLMRegressor, osculate.AdditiveRegressor])
def test_a_slope_and_an_ordered_category_reach_the_constrained_optimum(rows, estimator, loss):
    ways = {"x": "decreasing", "z": "decreasing", "grade": "increasing"}
    model = estimator(formula="y ~ x + z + grade", loss=loss, monotone=ways).fit(rows)
    rises = np.greater.outer(rows.grade.cat.codes.to_numpy(), [0, 1, 2])
    bounds = [(None, None), (None, 0), (None, 0), *[(0, None)] * 3]
    expected = bounded(np.c_[np.ones(800), rows.x, rows.z, rises], rows.y.to_numpy(), loss, bounds)
    np.testing.assert_allclose(model.predict(rows), expected, atol=2e-4)
    assert model.report_.status == "converged"


def test_a_classifier_keeps_its_ridge(rows):
    X = rows[["x", "z"]].to_numpy()
    model = osculate.LogisticRegression(alpha=0.05, monotone={1: "increasing"}).fit(X, rows.y)
    bounds = [(None, None), (None, None), (0, None)]
    expected = bounded(np.c_[np.ones(800), X], rows.y.to_numpy(), "binomial", bounds, alpha=0.05)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected, atol=1e-4)
    assert 0 <= model.coef_[0, 1] < 1e-6


def test_a_constraint_that_is_met_changes_nothing(rows):
    free = osculate.GLMRegressor(formula="y ~ x + z").fit(rows)
    held = osculate.GLMRegressor(formula="y ~ x + z", monotone={"z": "decreasing"}).fit(rows)
    np.testing.assert_allclose(held.coef_, free.coef_, rtol=1e-9)


def test_bands_are_an_isotonic_regression(rows):
    model = osculate.GLMRegressor(formula="y ~ cut(x, seq(0, 10, 1))", monotone={"x": "decreasing"}).fit(rows)
    expected = IsotonicRegression(increasing=False).fit_transform(np.ceil(rows.x), rows.y)
    np.testing.assert_allclose(model.predict(rows), expected, atol=1e-4)


def test_the_command_takes_an_order_from_the_formula(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.to_csv("rows.csv", index=False)
    formula = 'ordered(grade, c("low", "fair", "good", "best"))'
    fit("rows.csv", "--formula", formula, "--monotone", "grade=increasing", "--loss", "squared", "--alpha", "0")
    expected = IsotonicRegression().fit_transform(rows.grade.cat.codes, rows.y)
    np.testing.assert_allclose(predict("rows.csv"), expected, atol=1e-4)
    assert "order" in fit("rows.csv", "--formula", "grade", "--monotone", "grade=increasing", status=2)


@pytest.mark.parametrize("kind", [str, "category"])
def test_levels_with_no_order_are_refused(rows, kind):
    with pytest.raises(ValueError, match=r"monotone.*grade.*order"):
        X = rows[["grade"]].astype(str).astype(kind)
        osculate.GLMRegressor(monotone={"grade": "increasing"}).fit(X, rows.y)
