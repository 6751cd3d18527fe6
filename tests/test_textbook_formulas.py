"""The functions and targets that textbooks write in formulas, against columns that are made by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.interpolate import CubicSpline

import osculate
from command import predict, run
from osculate import AdditiveRegressor, GLMRegressor, LogisticRegression


@pytest.fixture
def rows(rng):
    rows = pd.DataFrame({"x": rng.uniform(1, 10, 300), "z": rng.random(300), "g": rng.choice(list("abc"), 300)})
    return rows.assign(y=np.exp(0.2 * rows.x + rng.normal(size=300) / 5), dead=rng.integers(0, 9, 300), alive=5)


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ('relevel(g, ref="b")', lambda x, g: [g == "a", g == "c"]),
        ('C(g, Treatment("c"))', lambda x, g: [g == "a", g == "b"]),
        ("scale(x)", lambda x, g: [(x - x.mean()) / x.std()]),
        ("ifelse(x > 5, x, 0)", lambda x, g: [x * (x > 5)]),
        ('ifelse(x > 5, "old", "young")', lambda x, g: [x <= 5]),
        ('I(!(g %in% c("a", "b")))', lambda x, g: [g == "c"]),
        ("cos(2 * pi * x / 12)", lambda x, g: [np.cos(np.pi * x / 6)]),
        ('cut(x, seq(0, 12, 4), labels=c("low", "mid", "high"))', lambda x, g: [(x > 4) & (x <= 8), x > 8]),
    ],
)
def test_a_term_has_the_coefficients_of_its_columns(rows, term, columns):
    expected = sm.OLS(rows.y, sm.add_constant(np.column_stack(columns(rows.x, rows.g)) * 1.0)).fit()
    np.testing.assert_allclose(GLMRegressor(formula=f"y ~ {term}").fit(rows).coef_, expected.params.iloc[1:])


def test_splines_keep_their_knots_for_new_rows(rows):
    for model, data in [(GLMRegressor(formula="y ~ bs(x, df=6)"), each) for each in (rows, dd.from_pandas(rows, 3))]:
        expected = smf.ols("y ~ bs(x, df=6)", rows).fit()
        np.testing.assert_allclose(model.fit(data).coef_, expected.params.iloc[1:], rtol=1e-7)
        np.testing.assert_allclose(model.predict(rows[:3]), expected.fittedvalues[:3])
    basis = CubicSpline(np.quantile(rows.x, np.linspace(0, 1, 5)), np.eye(5), bc_type="natural")
    curve, model = np.linalg.lstsq(basis(rows.x), rows.y)[0], GLMRegressor(formula="y ~ ns(x, df=4)").fit(rows)
    np.testing.assert_allclose(model.predict(rows), basis(rows.x) @ curve)
    end = rows.x.max()
    assert model.predict({"x": end + 2}) == pytest.approx((basis(end) + 2 * basis(end, 1)) @ curve)


def test_a_derived_target_is_predicted_and_judged_on_its_own_scale(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected, model = smf.ols("np.log(y) ~ x", rows).fit(), GLMRegressor(formula="log(y) ~ x").fit(rows)
    np.testing.assert_allclose(model.predict(rows[["x"]]), expected.fittedvalues)
    assert model.score(rows) == pytest.approx(expected.rsquared) == model.score(rows[["x"]], rows.y)
    assert model.evaluate(rows)["target"] == "log(y)"
    rows.to_csv("a.csv", index=False)
    assert (
        "log(y), on its own scale"
        in run("fit", "a.csv", "--formula", model.formula, "--alpha", 0, "-o", "m.osc").stdout
    )
    np.testing.assert_allclose(predict("a.csv"), expected.fittedvalues)
    assert osculate.load("m.osc").score(rows) == pytest.approx(expected.rsquared)


def test_a_comparison_gives_classes_and_cbind_shares(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = LogisticRegression(formula="x").fit(rows, rows.y > 3)
    model = LogisticRegression(formula="I(y > 3) ~ x").fit(rows)
    assert model.score(rows) == pytest.approx(expected.score(rows, rows.y > 3))
    np.testing.assert_array_equal(model.predict(rows), expected.predict(rows))
    expected = smf.glm("dead + alive ~ x", rows, family=sm.families.Binomial()).fit(tol=1e-13)
    summary = (
        GLMRegressor(loss="binomial", formula="cbind(dead, alive) ~ x").fit(rows).summary(rows, robust="classical")
    )
    np.testing.assert_allclose([summary.estimate, summary.std_error], [expected.params, expected.bse], rtol=1e-7)
    rows.to_csv("a.csv", index=False)
    rows[["x"]].to_csv("new.csv", index=False)
    run("fit", "a.csv", "--formula", "cbind(dead, alive) ~ x", "--alpha", 0, "-o", "m.osc")
    np.testing.assert_allclose(predict("new.csv"), expected.fittedvalues, rtol=1e-7)


def test_a_bar_shrinks_levels_and_a_given_penalty_is_kept(rows):
    def fitted(terms):
        return AdditiveRegressor(formula=f"y ~ {terms}").fit(rows)

    np.testing.assert_allclose(fitted("x + (1 | g)").predict(rows), fitted('x + s(g, bs="re")').predict(rows))
    assert fitted("s(x, k=5, fx=TRUE)").terms_.edf[0] == pytest.approx(4)
    edfs = [fitted(f"s(x, sp={sp})").terms_.edf[0] for sp in (1e-3, 1, 1e6)]
    assert edfs[0] > edfs[1] + 2 > edfs[2] + 2.2 and edfs[2] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("terms", ['s(x, g, bs="fs")', "g + te(x, z, by=g)"])
def test_each_level_gets_a_curve_of_its_own(rng, rows, terms):
    truth = np.sin(rows.x / 2 + rows.g.map({"a": 0, "b": 2, "c": 4}))
    model = AdditiveRegressor(formula=terms).fit(rows, truth + rng.normal(size=300) / 5)
    assert np.std(model.predict(rows) - truth) < 0.1


@pytest.mark.parametrize("test", ["!is.na(x) & x > 3", "x > 3 & !is.na(x)", "!(is.na(x) | x <= 3)"])
def test_is_na_settles_a_test_of_a_missing_cell(rows, test):
    rows["x"] = rows.x.mask(rows.z < 0.2)
    expected = rows.y.groupby(rows.x > 3).transform("mean")
    np.testing.assert_allclose(GLMRegressor(formula=f"y ~ I({test})").fit(rows).predict(rows), expected)


def test_bands_of_a_target_are_ordered(rows):
    model = LogisticRegression(ordinal=True, formula="cut(y, c(0, 2, 4, 10, Inf)) ~ x").fit(rows)
    expected = LogisticRegression(ordinal=True, formula="x").fit(rows, np.digitize(rows.y, [2, 4, 10]))
    np.testing.assert_allclose(model.thresholds_, expected.thresholds_)
