"""The negative binomial, binomial, quantile and ordinal losses, against statsmodels and a linear programme."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from scipy.optimize import linprog, minimize
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import osculate
from osculate import GLMRegressor, KernelClassifier, KernelRegressor, LogisticRegression

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def counts(rng, rows=1500, theta=2.0):
    X = rng.normal(size=(rows, 3)) * [1, 10, 0.1] + [0, 50, 0]
    years = rng.uniform(0.2, 3, rows)
    mean = years * np.exp(0.5 + 0.5 * X[:, 0] - 3 * X[:, 2])
    return X, rng.negative_binomial(theta, theta / (theta + mean)).astype(float), years


def ratings(rng, rows=1200, columns=3):
    X = rng.normal(size=(rows, columns))
    return X, np.digitize(X[:, :3] @ [2, -1, 0.5] + rng.logistic(size=rows), [-2, -0.3, 0.5, 3])


def pinball(residuals, quantile, weights=None):
    return np.average(np.maximum(quantile * residuals, (quantile - 1) * residuals), weights=weights)


def best_pinball(X, y, quantile, weights, lasso=0.0):
    """The optimum by duality: the largest y.d, with d in a box, summing to 0 and within `lasso` of orthogonal to X."""
    shares = weights / weights.sum()
    bounds = np.c_[(quantile - 1) * shares, quantile * shares] * len(y)
    limits = {"A_ub": np.r_[X.T, -X.T], "b_ub": np.full(2 * X.shape[1], lasso * len(y))}
    return -linprog(-y, **limits, A_eq=np.ones((1, len(y))), b_eq=[0], bounds=bounds).fun / len(y)


def test_negative_binomial_estimates_theta_with_the_coefficients(rng):
    X, y, years = counts(rng)
    ours = GLMRegressor(loss="negative_binomial").fit(X, y, offset=np.log(years))
    theirs = sm.NegativeBinomial(y, sm.add_constant(X), exposure=years).fit(disp=0, maxiter=200)
    theirs = theirs.model.fit(theirs.params, method="newton", disp=0, tol=1e-12)
    np.testing.assert_allclose([ours.intercept_, *ours.coef_, 1 / ours.theta_], theirs.params, rtol=1e-6)
    assert ours.report_.objective == pytest.approx(-theirs.llf / len(y), rel=1e-12) and not ours.report_.certified
    summary = ours.summary(X, y, offset=np.log(years))
    fixed = sm.GLM(y, sm.add_constant(X), sm.families.NegativeBinomial(alpha=1 / ours.theta_), exposure=years).fit()
    np.testing.assert_allclose(summary.std_error, fixed.bse, rtol=1e-6)
    assert (summary.aic, summary.deviance) == pytest.approx((theirs.aic, fixed.deviance))


@pytest.mark.parametrize("theta", [0.05, 3.0, 1e7])
def test_an_exposure_multiplies_the_mean_of_a_negative_binomial(rng, theta):
    X, y, years = counts(rng, 400)
    frame = pd.DataFrame(X, columns=list("abc")).assign(years=years)
    ours = GLMRegressor(loss="negative_binomial", theta=theta, exposure_column="years").fit(frame, y)
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.NegativeBinomial(alpha=1 / theta), exposure=years).fit(tol=1e-14)
    np.testing.assert_allclose(ours.predict(frame), theirs.fittedvalues, rtol=1e-5)
    assert ours.theta_ == theta and ours.report_.certified
    assert ours.score(frame, y) == pytest.approx(1 - theirs.deviance / theirs.null_deviance, rel=1e-5)


def test_counts_that_are_not_overdispersed_are_said_to_be_poisson(rng):
    X = rng.normal(size=(500, 2))
    y = rng.binomial(6, expit(X[:, 0] / 4))
    with pytest.warns(UserWarning, match="use the poisson loss"):
        model = GLMRegressor(loss="negative_binomial").fit(X, y)
    np.testing.assert_allclose(model.coef_, GLMRegressor(loss="poisson").fit(X, y).coef_, rtol=1e-4)


def test_binomial_shares_with_trials(rng):
    X, trials = rng.normal(size=(300, 2)), rng.integers(1, 30, 300)
    successes = rng.binomial(trials, expit(2 * X[:, 0] - 1))
    ours = GLMRegressor(loss="binomial").fit(X, successes / trials, trials)
    theirs = sm.GLM(np.c_[successes, trials - successes], sm.add_constant(X), sm.families.Binomial()).fit(tol=1e-14)
    summary = ours.summary(X, successes / trials, trials)
    np.testing.assert_allclose(np.c_[summary.estimate, summary.std_error], np.c_[theirs.params, theirs.bse], rtol=1e-6)
    np.testing.assert_allclose(ours.predict(X), theirs.fittedvalues, rtol=1e-8)
    assert (summary.aic, summary.deviance) == pytest.approx((theirs.aic, theirs.deviance)) and ours.report_.certified
    with pytest.raises(ValueError, match="share from 0 to 1"):
        ours.fit(X, successes, trials)


@pytest.mark.parametrize(("rows", "quantile"), [(40, 0.5), (300, 0.02), (4000, 0.5), (4000, 0.9)])
@pytest.mark.parametrize("data", ["heavy tails", "ties", "collinear", "sparse", "lasso"])
def test_quantile_reaches_the_linear_programme_and_proves_it(rng, rows, quantile, data):
    X = rng.normal(size=(rows, 4)) * [1, 100, 0.01, 1] + [0, 1e3, 0, 0]
    y, weights = X[:, 0] + (1 + np.abs(X[:, 3])) * rng.standard_t(1.5, rows), rng.uniform(0.1, 3, rows)
    if data == "ties":
        X, y, weights = np.round(X), np.round(y / 2), np.ones(rows)
    elif data == "collinear":
        X = np.c_[X, X[:, 0] - X[:, 3]]
    elif data == "sparse":
        X = X * (rng.random(X.shape) < 0.1)
    lasso = 0.02 * (data == "lasso")
    model = GLMRegressor(loss="quantile", quantile=quantile, alpha=lasso, l1_ratio=float(lasso > 0))
    model.fit(sp.csr_matrix(X) if data == "sparse" else X, y, weights)
    reached = pinball(y - model.predict(X), quantile, weights) + lasso * np.abs(model.coef_).sum()
    best, report = best_pinball(X, y, quantile, weights, lasso), model.report_
    assert report.certified and report.objective == pytest.approx(reached, rel=1e-11)
    assert reached - best <= report.gap + 1e-11 * best and report.gap <= 1e-8 * best
    assert not lasso or model.coef_[2] == 0


def test_a_quantile_stopped_early_still_bounds_its_gap(rng):
    X = rng.normal(size=(3000, 3))
    y = X[:, 0] + rng.exponential(size=3000)
    best = best_pinball(X, y, 0.8, np.ones(3000))
    for tol in (1e-1, 1e-2, 1e-3):
        report = GLMRegressor(loss="quantile", quantile=0.8, tol=tol).fit(X, y).report_
        assert report.certified and -1e-12 <= report.objective - best <= report.gap <= tol * best


def test_a_quantile_of_an_exact_line_is_that_line(rng):
    X = rng.normal(size=(2000, 2))
    np.testing.assert_allclose(GLMRegressor(loss="quantile", quantile=0.3).fit(X, X @ [1, 2]).coef_, [1, 2])
    assert GLMRegressor(loss="quantile").fit(X, np.full(2000, 7.0)).predict(X[:1]) == pytest.approx(7)


def test_ordinal_matches_statsmodels(rng):
    X, y = ratings(rng)
    ours = LogisticRegression(C=np.inf, ordinal=True).fit(X, y)
    theirs = OrderedModel(y, X, distr="logit").fit(method="newton", disp=0)
    np.testing.assert_allclose(ours.coef_[0], theirs.params[:3], rtol=1e-6)
    np.testing.assert_allclose(
        ours.thresholds_, theirs.model.transform_threshold_params(theirs.params)[1:-1], rtol=1e-6
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict(X), atol=1e-7)
    assert (ours.predict(X) == theirs.predict(X).argmax(1)).all() and ours.report_.certified
    cumulative = expit(ours.thresholds_ - ours.predict_score(X)[:, None])
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(X)).cumsum(1)[:, :-1], cumulative)
    for robust in (False, True):
        summary = ours.summary(X, y, robust=robust)
        errors = theirs.model.fit(theirs.params, disp=0, cov_type="HC0" if robust else "nonrobust").bse
        np.testing.assert_allclose(summary.std_error[:4], errors[:4], rtol=1e-4)
    assert list(summary.names[3:]) == ["0|1", "1|2", "2|3", "3|4"]
    assert (summary.aic, summary.null_deviance) == pytest.approx((theirs.aic, -2 * theirs.llnull))


@pytest.mark.parametrize(("l1_ratio", "tol"), [(0, 1e-2), (0, 1e-8), (0.5, 1e-8)])
def test_a_penalised_ordinal_fit_is_within_its_gap(rng, l1_ratio, tol):
    X, y = ratings(rng, 300)

    def objective(unknowns):
        coef, edges = unknowns[:3], np.r_[-np.inf, unknowns[3:], np.inf]
        chances = expit(edges[y + 1] - X @ coef) - expit(edges[y] - X @ coef)
        return -np.log(chances).mean() + 0.02 * ((1 - l1_ratio) * coef @ coef / 2 + l1_ratio * np.abs(coef).sum())

    model = LogisticRegression(alpha=0.02, l1_ratio=l1_ratio, tol=tol, ordinal=True).fit(X, y)
    found = np.r_[model.coef_[0], model.thresholds_]
    assert model.report_.objective == pytest.approx(objective(found), rel=1e-12)
    assert objective(found) - minimize(objective, found, tol=1e-12).fun <= model.report_.gap + 1e-15 <= tol


def test_the_order_of_the_labels_is_the_users(rng):
    X, y = ratings(rng, 300)
    order = ["poor", "fair", "good", "very good", "excellent"]
    model = LogisticRegression(ordinal=order).fit(X, np.array(order)[y])
    numbered = LogisticRegression(ordinal=True).fit(X, y)
    assert list(model.order_) == order and list(model.classes_) == sorted(order)
    np.testing.assert_allclose(model.predict_proba(X), numbered.predict_proba(X)[:, np.argsort(order)])
    with pytest.raises(ValueError, match="lacks 'excellent'"):
        LogisticRegression(ordinal=[*order[:4], "excelent"]).fit(X, np.array(order)[y])


def test_ordered_classes_that_a_column_separates_are_said_to_be():
    X = np.arange(30.0)[:, None]
    with pytest.warns(UserWarning, match="separable"):
        model = LogisticRegression(C=np.inf, ordinal=True).fit(X, np.arange(30) // 10)
    assert (model.predict(X) == np.arange(30) // 10).all()


def test_kernels_take_every_loss(rng):
    X = rng.uniform(-2, 2, (3000, 1))
    curve, settings = np.sin(2 * X[:, 0]), {"n_centers": 30, "random_state": 0}
    counted = rng.negative_binomial(3, 3 / (3 + np.exp(1 + curve)))
    model = KernelRegressor(loss="negative_binomial", **settings).fit(X, counted)
    assert model.theta_ == pytest.approx(3, rel=0.15) and np.abs(np.log(model.predict(X)) - 1 - curve).mean() < 0.06
    model = KernelRegressor(loss="binomial", **settings).fit(X, rng.binomial(9, expit(curve)) / 9)
    assert np.abs(model.predict(X) - expit(curve)).mean() < 0.015
    model = KernelRegressor(loss="quantile", quantile=0.9, **settings).fit(X, curve + rng.random(3000))
    assert np.abs(model.predict(X) - curve - 0.9).mean() < 0.03 and model.report_.certified
    rated = np.digitize(3 * curve + rng.logistic(size=3000), [-2, 0, 1])
    model = KernelClassifier(ordinal=True, **settings).fit(X, rated)
    np.testing.assert_allclose(np.diff(model.thresholds_), [2, 1], rtol=0.1)


@pytest.mark.parametrize("loss", ["negative_binomial", "binomial", "quantile", "ordinal"])
def test_models_save_and_load(rng, tmp_path, loss):
    X, y = ratings(rng, 200)
    if loss == "ordinal":
        model = LogisticRegression(ordinal=[4, 3, 2, 1, 0], alpha=[0.1, 0.01]).fit(X, y)
    else:
        model = GLMRegressor(loss=loss, alpha="auto").fit(X, y / 4 if loss == "binomial" else y**3)
    model.save(tmp_path / "model.osc")
    for copy in (osculate.load(tmp_path / "model.osc"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict(X) == model.predict(X)).all() and copy.get_params() == model.get_params()
        assert getattr(copy, "theta_", None) == getattr(model, "theta_", None)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GLMRegressor(loss="quantile", quantile=1), "above 0 and below 1"),
        (GLMRegressor(loss="negative_binomial", theta=0), "theta must be"),
        (GLMRegressor(loss="negative_binomial", theta="ml"), "theta must be"),
        (GLMRegressor(loss="quantile", solver="sgd"), "must be newton"),
        (LogisticRegression(ordinal=True, fit_intercept=False), "thresholds are its intercepts"),
        (LogisticRegression(ordinal="yes"), "labels in order"),
    ],
)
def test_refusals_name_their_cause(rng, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*ratings(rng, 100))
