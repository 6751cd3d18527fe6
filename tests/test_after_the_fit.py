"""Residuals, leverage, marginal effects and the analysis of deviance, against statsmodels and closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import osculate
from command import run, table
from osculate import AdditiveRegressor, GLMRegressor, KernelRegressor, LogisticRegression, anova

LINKS, FAMILIES = sm.families.links, sm.families
# Our estimator, their family, and the target.
MODELS = {
    "squared": (GLMRegressor(), FAMILIES.Gaussian(), "amount"),
    "gamma": (GLMRegressor(loss="gamma"), FAMILIES.Gamma(LINKS.Log()), "amount"),
    "poisson": (GLMRegressor(loss="poisson"), FAMILIES.Poisson(), "count"),
    "logistic": (LogisticRegression(C=np.inf), FAMILIES.Binomial(), "yes"),
    "probit": (LogisticRegression(C=np.inf, link="probit"), FAMILIES.Binomial(LINKS.Probit()), "yes"),
}


@pytest.fixture
def rows(rng):
    rows = pd.DataFrame({"x": rng.normal(size=300), "z": rng.uniform(1, 9, 300), "g": rng.choice(list("abc"), 300)})
    score = rows.x / 2 + (rows.g == "b") / 2 - rows.z / 20
    targets = {"amount": rng.gamma(3, np.exp(score)), "count": rng.poisson(np.exp(score))}
    targets |= {"yes": 1 * (rng.random(300) < expit(score)), "kind": np.digitize(rng.logistic(score), [-0.5, 0.7])}
    return rows.assign(**targets, weight=rng.integers(1, 4, 300))


def both(name, rows, terms, weights=None):
    ours, family, target = MODELS[name]
    ours = type(ours)(**ours.get_params() | {"formula": f"{target} ~ {terms}"}).fit(rows, sample_weight=weights)
    theirs = smf.glm(f"{target} ~ {terms}", rows, family=family, var_weights=weights)
    return ours, theirs.fit(tol=1e-13, tol_criterion="params")


@pytest.mark.parametrize("name", MODELS)
def test_residuals_and_leverage(rows, name):
    ours, theirs = both(name, rows, "x + g", rows.weight)
    for kind in ("response", "pearson", "deviance"):
        found = ours.residuals(rows, sample_weight=rows.weight, kind=kind)
        np.testing.assert_allclose(found, getattr(theirs, f"resid_{kind}"), atol=1e-8)
    np.testing.assert_allclose(ours.leverage(rows), theirs.get_hat_matrix_diag(observed=False), rtol=1e-7)


def test_those_of_counts_with_an_exposure_and_of_a_ridge(rows):
    ours = GLMRegressor(loss="poisson", formula="count ~ x", exposure_column="z").fit(rows)
    theirs = smf.glm("count ~ x", rows, family=FAMILIES.Poisson(), exposure=rows.z).fit(tol=1e-13)
    for kind in ("response", "pearson", "deviance"):
        np.testing.assert_allclose(ours.residuals(rows, kind=kind), getattr(theirs, f"resid_{kind}"), atol=1e-7)
    X = sm.add_constant(rows[["x", "z"]]).to_numpy()
    hat = X @ np.linalg.solve(X.T @ X + np.diag([0, 300, 300]), X.T)
    np.testing.assert_allclose(GLMRegressor(alpha=1, formula="amount ~ x + z").fit(rows).leverage(rows), np.diag(hat))


@pytest.mark.parametrize(("name", "peer"), [("logistic", sm.Logit), ("poisson", sm.Poisson), ("kind", sm.MNLogit)])
def test_marginal_effects_agree_with_statsmodels(rows, name, peer):
    ours, _, target = MODELS.get(name, (LogisticRegression(C=np.inf), None, "kind"))
    X, y = rows[["x", "z"]].to_numpy(), rows[target].to_numpy()
    theirs = peer(y, sm.add_constant(X)).fit(disp=False, tol=1e-13).get_margeff()
    found = ours.fit(X, y).marginal_effects(X, summary=ours.summary(X, y, robust="classical"))
    np.testing.assert_allclose(found.estimate, theirs.margeff.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(found.std_error, theirs.margeff_se.T.ravel(), rtol=1e-5)


def test_those_of_a_formula_are_of_its_columns(rows):
    ours, theirs = both("probit", rows, "x * g + I(x ** 2) + np.log(z)")

    def effects(at):
        def mean(**changed):
            return theirs.model.predict(
                at, smf.glm(theirs.model.formula, pd.concat([rows.assign(**changed), rows])).exog[:300]
            ).mean()

        slopes = [(mean(**{name: rows[name] + 1e-4}) - mean(**{name: rows[name] - 1e-4})) / 2e-4 for name in "xz"]
        return np.array([slopes[0], mean(g="b") - mean(g="a"), mean(g="c") - mean(g="a"), slopes[1]])

    at = theirs.params.to_numpy()
    jacobian = np.array([(effects(at + nudge) - effects(at - nudge)) / 2e-4 for nudge in 1e-4 * np.eye(len(at))])
    found = ours.marginal_effects(rows).to_frame().loc[["x", "g[b]", "g[c]", "z"]]
    np.testing.assert_allclose(found.estimate, effects(at), rtol=1e-6)
    np.testing.assert_allclose(
        found.std_error**2, np.diag(jacobian.T @ theirs.cov_params().to_numpy() @ jacobian), rtol=1e-4
    )


def test_a_band_has_no_slope_and_other_rows_need_a_summary(rows):
    rows["z"] = rows.z.round()
    model = GLMRegressor(formula="amount ~ x + z + cut(z, c(0, 3, 9))").fit(rows)
    summary = model.summary(rows)
    found = model.marginal_effects(rows[:50], summary=summary)
    np.testing.assert_allclose(found.to_frame(), summary.to_frame().loc[["x", "z"]], rtol=1e-5)
    assert np.isnan(model.marginal_effects(rows[:50]).std_error).all()


def test_ordered_classes_and_other_models_have_them_too(rows):
    model = LogisticRegression(C=np.inf, ordinal=True, formula="kind ~ x").fit(rows)
    summary = model.summary(rows)

    def lowest(at):
        chance = expit(at[1] - at[0] * rows.x)
        return -at[0] * (chance * (1 - chance)).mean()

    gradient = [(lowest(summary.estimate + by) - lowest(summary.estimate - by)) / 2e-5 for by in 1e-5 * np.eye(3)]
    found = model.marginal_effects(rows)
    assert found.names[0] == "0: x" and found.estimate[0] == pytest.approx(lowest(summary.estimate))
    assert found.std_error[0] ** 2 == pytest.approx(gradient @ summary.covariance @ gradient, rel=1e-5)

    plain = GLMRegressor(formula="amount ~ x + g").fit(rows).marginal_effects(rows)
    additive = AdditiveRegressor(formula="amount ~ x + g").fit(rows).marginal_effects(rows)
    np.testing.assert_allclose(additive.to_frame(), plain.to_frame(), rtol=0.01, atol=1e-4)
    kernel = KernelRegressor(formula="amount ~ x + g").fit(rows)
    slope = (kernel.predict(rows.assign(x=rows.x + 0.01)) - kernel.predict(rows.assign(x=rows.x - 0.01))).mean() / 0.02
    assert kernel.marginal_effects(rows).estimate[0] == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_anova(rows, name):
    (small, fewer), (large, more) = both(name, rows, "x"), both(name, rows, "x * g")
    found, gain = anova(small, large), fewer.deviance - more.deviance
    has_dispersion = name in ("squared", "gamma")
    expected = stats.f.sf(gain / 4 / more.scale, 4, more.df_resid) if has_dispersion else stats.chi2.sf(gain, 4)
    assert found.p_value[1] == pytest.approx(expected, rel=1e-6) == anova(large, small).p_value[1]
    np.testing.assert_allclose(
        found.to_frame()[["df_residual", "deviance"]], [[298, fewer.deviance], [294, more.deviance]]
    )


def test_anova_refuses_what_it_cannot_compare(rows):
    small = GLMRegressor(formula="amount ~ x").fit(rows)
    for other, message in [
        (GLMRegressor(formula="amount ~ x + g", alpha=1).fit(rows), "penalty"),
        (GLMRegressor(formula="amount ~ x + g").fit(rows[1:]), "different rows"),
        (GLMRegressor(formula="log(amount) ~ x + g").fit(rows), "different targets"),
        (GLMRegressor(formula="amount ~ x + g", loss="gamma").fit(rows), "different losses"),
    ]:
        with pytest.raises(ValueError, match=message):
            anova(small, other)
    assert "nested" in anova(small, GLMRegressor(formula="amount ~ g + z").fit(rows)).notes[0]
    assert anova(small, GLMRegressor(formula="amount ~ x + I(2 * x) + z").fit(rows)).df[1] == 1


def test_the_command_line_gives_the_same(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gaps = pd.concat([rows[:1].assign(count=np.nan), rows])
    gaps.to_csv("a.csv", index=False)
    rows.to_csv("whole.csv", index=False)
    models = [both("poisson", rows, terms)[0] for terms in ("x", "x + g")]
    for model, name in zip(models, ("small.osc", "large.osc"), strict=True):
        run("fit", "a.csv", "--loss", "poisson", "--formula", model.formula, "--alpha", 0, "-o", name)
    found = pd.DataFrame(table("predict", "large.osc", "a.csv", "--residuals", "--leverage"))
    assert found.residual_pearson[0] == found.leverage[0] == ""
    np.testing.assert_allclose(found.residual_deviance[1:].astype(float), models[1].residuals(rows), atol=1e-8)
    np.testing.assert_allclose(found.leverage[1:].astype(float), models[1].leverage(rows))
    compared = json.loads(run("anova", "small.osc", "large.osc", "--json").stdout)
    assert compared["rows"][1]["p_value"] == pytest.approx(anova(osculate.load("small.osc"), models[1]).p_value[1])
    effects = pd.DataFrame(json.loads(run("effects", "large.osc", "whole.csv", "--json").stdout)["effects"])
    np.testing.assert_allclose(effects.std_error, models[1].marginal_effects(rows).std_error, rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "score", "expected"),
    [
        ("factor(k)", lambda rows: rows.k**2, {"k[2]": 3, "k[3]": 8}),
        ("k + I(k >= 2)", lambda rows: 2 * rows.k + (rows.k >= 2) / 1000, {"k": 2}),
        ("I(k == 2)", lambda rows: 1.0 * (rows.k == 2), {"k": 0}),
        ("sqrt(k - 1)", lambda rows: np.sqrt(rows.k - 1), {"k": np.nan}),
        ("s(k, k=3)", lambda rows: 2.0 * rows.k, {"k": 2}),
    ],
)
def test_levels_steps_and_ends_give_no_false_slopes(rng, terms, score, expected):
    rows = pd.DataFrame({"k": rng.integers(1, 4, 200)})
    model = (AdditiveRegressor if terms.startswith("s(") else GLMRegressor)(formula=terms)
    found = model.fit(rows, score(rows) + rng.normal(size=200) / 1e6).marginal_effects(rows)
    assert dict(zip(found.names, found.estimate, strict=True)) == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_slopes_hold_for_tiny_and_for_far_numbers(rows):
    rows = rows.assign(tiny=np.exp(6 * rows.x), far=1.7e9 + rows.z)
    model = GLMRegressor(formula="amount ~ log(tiny) + far").fit(rows)
    found = model.marginal_effects(rows).to_frame().loc[["tiny", "far"]]
    np.testing.assert_allclose(found.estimate, model.coef_ * [(1 / rows.tiny).mean(), 1], rtol=1e-3)
    assert found.std_error["far"] == pytest.approx(model.summary(rows).std_error[2], rel=1e-2)
    with pytest.raises(ValueError, match="own"):
        model.marginal_effects(rows, summary=GLMRegressor(formula="z ~ log(tiny) + x").fit(rows).summary(rows))
