"""Robust and clustered errors, tests of whole terms, and errors beside very many levels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from osculate import GLMRegressor, LogisticRegression


@pytest.fixture
def table(rng):
    frame = pd.DataFrame({"x": rng.normal(50, 2, 240), "kind": rng.choice(list("abcd"), 240)})
    mean = np.exp(0.3 * (frame.x - 50) + 0.5 * (frame.kind == "b"))
    return frame, rng.poisson(mean * rng.gamma(2, 0.5, 240)).astype(float), rng.integers(20, size=240)


@pytest.mark.parametrize("loss", ["squared", "poisson", "logistic"])
@pytest.mark.parametrize("errors", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_sandwiches_follow_their_formulas(table, loss, errors):
    frame, y, ids = table
    y = 1.0 * (y > 0) if loss == "logistic" else y
    model = (LogisticRegression(C=np.inf) if loss == "logistic" else GLMRegressor(loss=loss)).fit(frame, y)
    X = np.c_[np.ones(240), frame.x, pd.get_dummies(frame.kind, drop_first=True)].astype(float)
    mean = model.predict_proba(frame)[:, 1] if loss == "logistic" else model.predict(frame)
    variance = {"squared": np.ones(240), "poisson": mean, "logistic": mean * (1 - mean)}[loss]
    bread = np.linalg.inv(X.T * variance @ X)
    spare, pulls = 1 - variance * np.sum(X @ bread * X, 1), X * (y - mean)[:, None]
    if errors == "cluster":
        pulls = pd.DataFrame(pulls).groupby(ids).sum().to_numpy() * np.sqrt(20 / 19 * 239 / 235)
    else:
        pulls *= np.reshape(
            {"HC0": 1, "HC1": (240 / 235) ** 0.5, "HC2": spare**-0.5, "HC3": 1 / spare}[errors], (-1, 1)
        )
    summary = model.summary(frame, y, **({"cluster": ids} if errors == "cluster" else {"robust": errors}))
    np.testing.assert_allclose(summary.covariance, bread @ pulls.T @ pulls @ bread, rtol=1e-6)
    assert summary.df_residual == (19 if errors == "cluster" else 235)
    tail = stats.t(summary.df_residual) if errors == "cluster" or loss == "squared" else stats.norm
    np.testing.assert_allclose(summary.p_value, 2 * tail.sf(np.abs(summary.z)), rtol=1e-8)
    np.testing.assert_allclose(summary.upper, summary.estimate + tail.ppf(0.975) * summary.std_error, rtol=1e-8)


@pytest.mark.parametrize("case", ["classical", "HC3", "cluster", "poisson"])
def test_a_category_is_tested_whole(table, case):
    frame, y, ids = table
    ours = GLMRegressor(loss="poisson" if case == "poisson" else "squared").fit(frame, y)
    asked, kind = {
        "HC3": ({"robust": "HC3"}, {"cov_type": "HC3"}),
        "cluster": ({"cluster": ids}, {"cov_type": "cluster", "cov_kwds": {"groups": ids}}),
        "poisson": ({"robust": "classical"}, {}),
    }.get(case, ({}, {}))
    theirs = (smf.poisson if case == "poisson" else smf.ols)("y ~ x + kind", frame.assign(y=y))
    theirs = theirs.fit(disp=0) if case == "poisson" else theirs.fit(use_t=True, **kind)
    expected = theirs.wald_test_terms(scalar=True).table.loc[["x", "kind"]]
    tests = pd.DataFrame(ours.summary(frame, y, **asked).tests)
    assert list(tests.name) == ["x", "kind"] and list(tests.df) == [1, 3]
    np.testing.assert_allclose(
        tests[["statistic", "p_value"]], expected[["statistic", "pvalue"]].astype(float), rtol=1e-6
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_penalised_levels_are_shown_against_the_first(table, intercept):
    frame, y, _ = table
    plain, ridge = (GLMRegressor(alpha=a, fit_intercept=intercept).fit(frame, y).summary(frame, y) for a in (0, 1e-8))
    assert list(ridge.names) == list(plain.names)
    np.testing.assert_allclose(
        np.c_[ridge.estimate, ridge.std_error], np.c_[plain.estimate, plain.std_error], rtol=5e-3
    )


def test_log_cosh_has_the_errors_of_an_m_estimate(rng):
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=300)
    model, ones = GLMRegressor(loss="logcosh").fit(X, y), sm.add_constant(X)
    slopes = np.tanh(y - model.predict(X))
    bread = np.linalg.inv(ones.T * (1 - slopes**2) @ ones)
    expected = 300 / 297 * bread @ (ones.T * slopes**2 @ ones) @ bread
    np.testing.assert_allclose(model.summary(X, y).covariance, expected, rtol=1e-7)


def test_overdispersed_counts_are_told_the_cure(table, rng):
    frame, y, _ = table
    model = GLMRegressor(loss="poisson").fit(frame, y)
    assert "negative_binomial" in " ".join(model.summary(frame, y).notes)
    y = rng.poisson(model.predict(frame))
    assert not model.fit(frame, y).summary(frame, y).notes


@pytest.mark.parametrize("errors", [{}, {"robust": "HC3"}, {"cluster": np.arange(9000) // 30}])
def test_errors_beside_many_levels_are_those_of_the_demeaned_data(rng, errors):
    firm = np.arange(9000) // 3
    X = rng.normal(size=(9000, 2)) + rng.normal(size=(3000, 2))[firm] + 10
    y = X @ [1, -1] + rng.normal(size=3000)[firm] + rng.normal(size=9000) * (X[:, 0] - 10)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(firm=pd.Categorical(firm), size=rng.random(3000)[firm])
    summary = GLMRegressor(tol=1e-14).fit(frame, y).summary(frame, y, **errors)
    within, left = (
        values - pd.DataFrame(values).groupby(firm).transform("mean").to_numpy() for values in (X, y[:, None])
    )
    bread = np.linalg.inv(within.T @ within)
    residuals, df = left - within @ bread @ within.T @ left, 9000 - 3002
    if "cluster" in errors:
        pulls = (
            pd.DataFrame(within * residuals).groupby(errors["cluster"]).sum().to_numpy()
            * (300 / 299 * 8999 / df) ** 0.5
        )
    else:
        pulls = within * residuals / (2 / 3 - np.sum(within @ bread * within, 1))[:, None]
    expected = bread @ pulls.T @ pulls @ bread if errors else bread * np.sum(residuals**2) / df
    assert list(summary.names) == ["intercept", "a", "b", "size"] and np.isnan(summary.std_error[3])
    np.testing.assert_allclose(summary.covariance[1:3, 1:3], expected, rtol=1e-6)


def test_two_large_categories_count_their_islands(rng):
    island = np.arange(8400) // 12
    worker, firm = 2 * island + rng.integers(2, size=8400), 2 * island + np.arange(8400) % 2
    frame = pd.DataFrame({"x": rng.normal(size=8400), "worker": pd.Categorical(worker), "firm": pd.Categorical(firm)})
    y = frame.x + rng.normal(size=8400)
    summary = GLMRegressor(tol=1e-12).fit(frame, y).summary(frame, y)
    left, rank = np.c_[frame.x, y].reshape(700, 12, 2), 1
    for rows, pair in zip(left, np.c_[worker % 2, firm % 2].reshape(700, 12, 2), strict=True):
        levels = sm.add_constant(pair, has_constant="add")
        rows -= levels @ np.linalg.lstsq(levels, rows, rcond=None)[0]
        rank += np.linalg.matrix_rank(levels)
    theirs = sm.OLS(left[..., 1].ravel(), left[..., 0].ravel()).fit()
    assert summary.df_residual == 8400 - rank
    assert summary.std_error[1] == pytest.approx(theirs.bse[0] * (8399 / (8400 - rank)) ** 0.5, rel=1e-6)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"robust": "HC9"}, "must be one of"),
        ({"robust": 0.5}, "must be True, False"),
        ({"robust": "HC3", "cluster": np.arange(240)}, "cannot be HC3 with clusters"),
        ({"cluster": np.zeros(240)}, "at least two clusters"),
        ({"cluster": np.arange(10)}, "inconsistent lengths"),
        ({"cluster": np.zeros((240, 3))}, "one column or two"),
    ],
)
def test_refusals_name_their_cause(table, asked, message):
    frame, y, _ = table
    with pytest.raises(ValueError, match=message):
        GLMRegressor().fit(frame, y).summary(frame, y, **asked)


@pytest.mark.parametrize("alpha", [0, 1e-9])
def test_the_terms_of_a_formula_are_tested_whole(table, alpha):
    frame, y, ids = table
    frame = frame.assign(y=y, site=ids % 3)
    summary = GLMRegressor(formula="y ~ poly(x, 2) + factor(site) + kind", alpha=alpha).fit(frame).summary(frame)
    theirs = smf.ols("y ~ np.c_[x - 50, (x - 50) ** 2] + C(site) + kind", frame).fit()
    expected = theirs.wald_test_terms(scalar=True).table.iloc[[3, 1, 2]]
    assert list(summary.tests.df) == [2, 2, 3] and len(summary.names) == 8
    np.testing.assert_allclose(summary.tests.statistic, expected.statistic.astype(float), rtol=1e-5)


def test_p_values_keep_their_digits_on_many_rows(rng):
    X = rng.normal(size=(400_000, 6))
    y = rng.normal(X @ np.linspace(0, 0.01, 6))
    summary = GLMRegressor().fit(X, y).summary(X, y)
    np.testing.assert_allclose(summary.p_value, 2 * stats.t.sf(np.abs(summary.z), summary.df_residual), rtol=1e-6)
