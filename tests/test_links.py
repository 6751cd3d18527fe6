"""Links other than the usual ones, against statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import ndtr
from statsmodels.miscmodels.ordinal_model import OrderedModel

import osculate
from command import estimates, fit, table

PROBIT = sm.families.Binomial(sm.families.links.Probit())


@pytest.fixture
def rows(rng):
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    return X, ndtr(0.3 + X.a - X.b / 2)


def test_two_classes_agree_with_statsmodels_in_python_and_the_command_line(rng, rows, tmp_path, monkeypatch):
    X, chance = rows
    y = rng.random(2000) < chance
    theirs = sm.GLM(y.astype(float), sm.add_constant(X), PROBIT).fit(tol=1e-12)
    model = osculate.LogisticRegression(link="probit", C=np.inf, tol=1e-14).fit(X, y)
    summary = model.summary(X, y)
    np.testing.assert_allclose(summary.estimate, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(summary.std_error, theirs.bse, rtol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], theirs.predict(), atol=1e-7)
    assert summary.aic == pytest.approx(theirs.aic)
    assert model.evaluate(X, y)["log_loss"] == pytest.approx(-theirs.llf / 2000)

    monkeypatch.chdir(tmp_path)
    X.assign(y=y).to_csv("a.csv", index=False)
    fit("a.csv", "--link", "probit", "--alpha", 0, "--tol", 1e-14)
    assert estimates()["a"] == pytest.approx(theirs.params.a, rel=1e-6)
    found = [float(row["probability_true"]) for row in table("predict", "m.osc", "a.csv")]
    np.testing.assert_allclose(found, theirs.predict(), atol=1e-7)
    assert osculate.load("m.osc").link == "probit"


def test_shares_agree_with_statsmodels(rng, rows):
    X, chance = rows
    trials = rng.integers(1, 20, 2000)
    y = rng.binomial(trials, chance) / trials
    theirs = sm.GLM(y, sm.add_constant(X), PROBIT, var_weights=trials).fit(tol=1e-12)
    model = osculate.GLMRegressor(loss="binomial", link="probit", tol=1e-14).fit(X, y, trials)
    np.testing.assert_allclose([model.intercept_, *model.coef_], theirs.params, rtol=1e-6)


@pytest.mark.parametrize(
    "model", [osculate.AdditiveClassifier(link="probit"), osculate.KernelClassifier(link="probit", n_centers=50)]
)
def test_other_models_find_the_chance_through_it(rng, rows, model):
    X, chance = rows
    found = model.fit(X, rng.random(2000) < chance).predict_proba(X)[:, 1]
    np.testing.assert_allclose(found, ndtr(model.decision_function(X)), atol=1e-12)
    assert np.abs(found - chance).mean() < 0.03


def test_a_link_that_the_loss_cannot_have_is_refused(rows):
    X, chance = rows
    for model, y in [
        (osculate.GLMRegressor(link="probit"), chance),
        (osculate.GLMRegressor(link="prbit"), chance),
        (osculate.LogisticRegression(link="probit"), np.arange(2000) % 3),
        (osculate.GLMRegressor(loss="poisson", link="cloglog"), chance),
    ]:
        with pytest.raises(ValueError, match="link"):
            model.fit(X, y)


@pytest.mark.parametrize("is_share", [False, True])
def test_the_complementary_log_log_agrees_with_statsmodels(rng, rows, is_share):
    X, chance = rows
    y = rng.binomial(5, chance) / 5 if is_share else 1.0 * (rng.random(2000) < chance)
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(sm.families.links.CLogLog())).fit(tol=1e-14)
    model = osculate.GLMRegressor(loss="binomial") if is_share else osculate.LogisticRegression(C=np.inf)
    summary = model.set_params(link="cloglog", tol=1e-13).fit(X, y).summary(X, y, robust="classical")
    np.testing.assert_allclose(summary.estimate, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(summary.std_error, theirs.bse, rtol=1e-6)
    assert model.set_params(tol=1e-8).fit(X, y).report_.certified


@pytest.mark.parametrize(("link", "noise"), [("probit", stats.norm), ("cloglog", stats.gumbel_l)])
def test_ordered_classes_agree_with_statsmodels(rng, link, noise):
    X = rng.normal(size=(400, 2))
    y = np.digitize(X @ [1, -0.5] + noise.rvs(size=400, random_state=0), [-1, 0, 1])
    theirs = OrderedModel(y, X, distr=noise).fit(method="newton", disp=False)
    model = osculate.LogisticRegression(C=np.inf, ordinal=True, link=link).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), theirs.predict(), atol=1e-6)
    np.testing.assert_allclose(model.summary(X, y).std_error[:2], theirs.bse[:2], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:.*link function does not respect")
def test_least_squares_on_a_log_link_takes_targets_below_zero(rng):
    X = rng.normal(size=(500, 2))
    y = rng.normal(np.exp(X @ [0.8, -0.3]))
    family = sm.families.Gaussian(sm.families.links.Log())
    theirs = sm.GLM(y, sm.add_constant(X), family).fit(start_params=[0, 0.8, -0.3], tol=1e-14, tol_criterion="params")
    summary = osculate.GLMRegressor(link="log").fit(X, y).summary(X, y)
    assert y.min() < 0
    np.testing.assert_allclose(summary.estimate, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(summary.std_error, theirs.bse, rtol=1e-6)
