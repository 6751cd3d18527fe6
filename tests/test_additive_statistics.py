"""Additive models with the statistician's losses, summaries, intervals and groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from osculate import AdditiveClassifier, AdditiveRegressor, GLMRegressor, LogisticRegression

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def table(rng, rows):
    frame = pd.DataFrame({"a": rng.random(rows), "b": rng.normal(5, 1, rows), "g": rng.choice(list("xyz"), rows)})
    return frame, (np.sin(6 * frame.a) + 0.5 * (frame.b - 5) + 0.5 * (frame.g == "y")).to_numpy()


def draw(rng, loss, score):
    """Targets, and what a model of them should predict."""
    mean = {"squared": score, "poisson": np.exp(score), "logistic": expit(score)}[loss]
    return {"squared": rng.normal, "poisson": rng.poisson, "logistic": lambda p: rng.binomial(1, p)}[loss](mean), mean


def additive(loss, **settings):
    return (AdditiveClassifier if loss == "logistic" else AdditiveRegressor)(loss=loss, n_jobs=1, **settings)


@pytest.mark.parametrize("loss", ["squared", "poisson", "logistic"])
def test_bands_cover_the_truth(rng, loss):
    covered = []
    for _ in range(40):
        frame, score = table(rng, 800)
        y, mean = draw(rng, loss, score)
        lower, upper = additive(loss, formula="s(a) + s(b) + g").fit(frame, y).predict_interval(frame).T
        covered.append((lower <= mean) & (mean <= upper))
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("loss", ["squared", "logcosh", "quantile"])
def test_new_observations_are_covered(rng, loss):
    frame, score = table(rng, 12_000)
    y = rng.normal(score)
    model = pickle.loads(pickle.dumps(additive(loss).fit(frame[:2000], y[:2000])))
    lower, upper = model.predict_interval(frame[2000:], kind="prediction").T
    assert 0.93 < np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) < 0.97


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_smooth_of_noise_is_rarely_significant(rng, loss):
    found = []
    for _ in range(100):
        frame, score = table(rng, 400)
        model = additive(loss, formula="s(a) + b + s(noise)")
        found.append(model.fit(frame.assign(noise=rng.random(400)), draw(rng, loss, score)[0]).summary().tests)
    p_values = pd.DataFrame(np.concatenate(found)).groupby("name").p_value
    assert p_values.median()["s(a)"] < 1e-4
    assert np.mean(p_values.get_group("s(noise)") < 0.05) <= 0.11 and 0.3 < p_values.median()["s(noise)"] < 0.7


def test_plain_terms_have_the_summary_of_a_linear_model(rng):
    frame, score = table(rng, 200)
    y = rng.normal(score)
    ours = pickle.loads(pickle.dumps(AdditiveRegressor(formula="b + g").fit(frame, y))).summary()
    linear = GLMRegressor(formula="b + g").fit(frame, y).summary(frame, y)
    assert list(ours.names) == list(linear.names) and ours.df_residual == pytest.approx(linear.df_residual)
    np.testing.assert_allclose(ours.covariance, linear.covariance, rtol=1e-3)
    np.testing.assert_allclose(ours.tests.statistic, linear.tests.statistic, rtol=1e-3)


def test_plain_terms_reach_the_optimum_of_a_linear_model(rng):
    frame, score = table(rng, 1000)
    for loss, y in [("negative_binomial", rng.poisson(rng.gamma(2, np.exp(score)))), ("quantile", rng.gumbel(score))]:
        ours, linear = (kind(loss=loss, formula="b + g").fit(frame, y) for kind in (AdditiveRegressor, GLMRegressor))
        assert -1e-9 <= ours.report_.objective - linear.report_.objective <= ours.report_.gap + 1e-12 <= 1e-8
        assert ours.report_.certified == (loss == "quantile")
    y = np.digitize(2 * score + rng.logistic(size=1000), [-1, 0, 2])
    ours = AdditiveClassifier(ordinal=True, formula="b + g").fit(frame, y).summary()
    linear = LogisticRegression(ordinal=True, formula="b + g", C=np.inf).fit(frame, y).summary(frame, y)
    assert list(ours.names) == list(linear.names)
    np.testing.assert_allclose(ours.estimate, linear.estimate, atol=1e-3)
    np.testing.assert_allclose(ours.std_error, linear.std_error, rtol=1e-2)


@pytest.mark.parametrize("formula", ["b + g", "s(a) + b + g"])
def test_an_ordinal_fit_stopped_early_bounds_its_gap(rng, formula):
    frame, score = table(rng, 1000)
    y = np.digitize(3 * score + rng.logistic(size=1000), [-3, -1, 0, 2])
    best, *rough = (
        AdditiveClassifier(ordinal=True, formula=formula, tol=tol).fit(frame, y).report_ for tol in (1e-12, 1e-8, 1e-3)
    )
    for report in rough:
        assert report.certified and -1e-12 <= report.objective - best.objective <= report.gap + 1e-15


def test_smooths_take_every_loss(rng):
    frame, score = table(rng, 4000)
    model = AdditiveRegressor(loss="negative_binomial").fit(frame, rng.poisson(rng.gamma(3, np.exp(score + 1) / 3)))
    assert model.theta_ == pytest.approx(3, rel=0.15) and np.abs(np.log(model.predict(frame)) - 1 - score).mean() < 0.06
    model = AdditiveRegressor(loss="binomial").fit(frame, rng.binomial(9, expit(score)) / 9, np.full(4000, 9))
    assert np.abs(model.predict(frame) - expit(score)).mean() < 0.015
    model = AdditiveRegressor(loss="quantile", quantile=0.9).fit(frame, score + rng.random(4000))
    assert np.abs(model.predict(frame) - score - 0.9).mean() < 0.03 and model.report_.certified
    model = AdditiveClassifier(ordinal=True).fit(frame, np.digitize(3 * score + rng.logistic(size=4000), [-2, 0, 1]))
    np.testing.assert_allclose(np.diff(model.thresholds_), [2, 1], rtol=0.1)


def test_groups_stop_a_smooth_from_learning_who_is_who(rng):
    groups = np.arange(3000) // 50
    X = np.c_[rng.random((60, 2))[groups], rng.random(3000)]
    y, new = rng.normal(2 * X[:, 2] + rng.normal(size=60)[groups], 0.5), rng.random((2000, 3))
    errors = [np.var(AdditiveRegressor().fit(X, y, groups=ids).predict(new) - 2 * new[:, 2]) for ids in (groups, None)]
    assert errors[0] < 0.15 < 0.3 < errors[1]


def test_a_softmax_has_tests_but_no_intervals(rng):
    frame, score = table(rng, 600)
    model = AdditiveClassifier(formula="s(a) + b").fit(frame, np.digitize(score + rng.logistic(size=600), [-1, 1]))
    assert (model.summary().tests.p_value < 0.01).all() and model.summary().tests.df[0] == pytest.approx(2)
    with pytest.raises(ValueError, match="one of two classes"):
        model.predict_interval(frame)


def test_bands_widen_beyond_the_data(rng):
    x = rng.random(1000)
    model = AdditiveRegressor(formula="s(x)").fit(pd.DataFrame({"x": x}), rng.normal(2 * x, 0.2))
    beyond = np.array([-1, -0.2, 1.2, 2])
    lower, upper = model.predict_interval(pd.DataFrame({"x": beyond})).T
    assert ((lower < 2 * beyond) & (2 * beyond < upper)).all()


def test_bands_cover_precise_data(rng):
    frame = pd.DataFrame({"x": rng.random(20_000)})
    truth = np.sin(6 * frame.x)
    lower, upper = AdditiveRegressor(formula="s(x, k=50)").fit(frame, rng.normal(truth, 1e-3)).predict_interval(frame).T
    assert np.mean((lower < truth) & (truth < upper)) > 0.85 and np.mean(upper - lower) < 4e-4


def test_a_term_that_its_constraint_flattens_has_no_degrees_of_freedom(rng):
    frame = pd.DataFrame({"x": rng.random(1000)})
    model = AdditiveRegressor(formula="s(x)", monotone={"x": "increasing"}).fit(frame, rng.normal(-3 * frame.x))
    assert pd.DataFrame(model.terms_).set_index("name").edf["s(x)"] < 0.1
    assert not model.summary().tests.p_value.min(initial=1) < 0.05


def test_plain_terms_have_the_aic_and_the_robust_errors_of_a_linear_model(rng):
    frame, score = table(rng, 300)
    y = rng.normal(score, 0.2 + frame.a)
    for errors in ("HC0", "HC3"):
        ours, linear = (
            kind(formula="b + g").fit(frame, y).summary(frame, y, robust=errors)
            for kind in (AdditiveRegressor, GLMRegressor)
        )
        np.testing.assert_allclose(ours.std_error, linear.std_error, rtol=1e-3)
        assert ours.aic == pytest.approx(linear.aic, abs=1e-2)


def test_an_ordinal_interval_is_for_the_highest_class(rng):
    frame, score = table(rng, 1000)
    y = np.digitize(rng.logistic(score), [-1, 0, 1])
    model = AdditiveClassifier(formula="b + g", ordinal=True).fit(frame, y)
    linear = LogisticRegression(C=np.inf, formula="b + g", ordinal=True, intervals=True).fit(frame, y)
    ends, chance = model.predict_interval(frame), model.predict_proba(frame)[:, -1]
    np.testing.assert_allclose(ends, linear.predict_interval(frame), rtol=1e-3)
    assert ((ends[:, 0] < chance) & (chance < ends[:, 1])).all()


def test_a_category_of_very_many_shrunk_levels_widens_the_errors_beside_it(rng):
    level = np.arange(3000) // 5
    frame = pd.DataFrame({"treated": level % 2 * 1.0, "g": level.astype(str)})
    y = rng.normal(rng.normal(size=600)[level])
    error = AdditiveRegressor(formula="treated + s(g, bs='re')").fit(frame, y).summary().std_error[1]
    assert error == pytest.approx(np.sqrt(2 * (1 + 1 / 5) / 300), rel=0.1)
