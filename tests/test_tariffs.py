"""What a rating table needs to be filed: bases, exposures, intervals, points, a severity, and tame tails."""

import functools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import logit

import osculate
from policies import NEVER, policies
from rating import look_up

ROWS = policies(20_000)
FORMULA = 'claims ~ s(age) + s(power) + s(months_since_claim) + s(region, bs="re")'
COUNTS = {"loss": "poisson", "exposure_column": "years", "special": {"months_since_claim": [NEVER]}}


@functools.cache
def frequency(**settings):
    return osculate.AdditiveRegressor(formula=FORMULA, **COUNTS, **settings).fit(ROWS)


def terms(model):
    return pd.DataFrame(model.to_table()).query("kind not in ('base', 'exposure')").groupby("variable")


def test_the_base_of_each_term_is_its_line_with_most_exposure():
    for _, lines in terms(frequency()):
        base = lines.loc[lines.exposure.idxmax()]
        assert base.factor == base.factor_lower == base.factor_upper == 1
        assert lines.exposure.sum() == pytest.approx(ROWS.years.sum())
        assert (lines.factor_lower <= lines.factor).all() and (lines.factor <= lines.factor_upper).all()
    regions = terms(frequency()).get_group("region").query("kind == 'level'").set_index("level").exposure
    np.testing.assert_allclose(regions.sort_index(), ROWS.groupby("region").years.sum())


def test_the_bands_of_a_smooth_have_the_exposure_of_their_rows():
    for band in (
        terms(frequency()).get_group("age").query("kind == 'whole'").fillna({"lower": 0, "upper": 999}).itertuples()
    ):
        counted = ROWS.years[ROWS.age.between(band.lower, band.upper)].sum()
        assert band.exposure == pytest.approx(counted, abs=0.002 * ROWS.years.sum())


def test_a_chosen_base_moves_the_table_and_not_the_model():
    chosen = osculate.AdditiveRegressor(formula=FORMULA, reference={"age": 20, "region": "west"}, **COUNTS).fit(ROWS)
    np.testing.assert_allclose(chosen.predict(ROWS), frequency().predict(ROWS), rtol=1e-9)
    for model in (chosen, chosen.banded(ROWS)):
        row = ROWS[:1].assign(age=20, region="west")
        for name in ("age", "region"):
            assert look_up([line for line in model.to_table() if line["variable"] == name], row)[0] == 0


def test_a_linear_model_has_the_intervals_of_statsmodels():
    model = osculate.GLMRegressor(formula="claims ~ region", loss="poisson", exposure_column="years", intervals=True)
    table = pd.DataFrame(model.fit(ROWS).to_table()).query("kind == 'level'")[1:]
    peer = smf.poisson("claims ~ region", ROWS, exposure=ROWS.years).fit(disp=0)
    np.testing.assert_allclose(table[["points_lower", "points_upper"]], peer.conf_int()[1:], atol=5e-3)
    np.testing.assert_allclose(table.exposure, ROWS.groupby("region").years.sum()[1:])


def test_what_was_shrunk_away_is_left_out(rng):
    X = pd.DataFrame({"x": rng.random(2000), "noise": np.arange(2000) % 2 * 1.5})
    X["x"] = np.repeat(X.x[:1000], 2).to_numpy()
    y = X.x + np.repeat(rng.normal(size=1000), 2)
    for model in (osculate.AdditiveRegressor(), osculate.GLMRegressor(alpha=0.01, l1_ratio=1)):
        assert {line["term"] for line in model.fit(X, y).to_table()} == {"base", "x"}


@pytest.mark.parametrize("to_double", [20, -20])
def test_points_are_a_line_in_the_log_odds(to_double):
    X, y = ROWS[["age", "power", "region"]], ROWS.claims > 0
    model = osculate.AdditiveClassifier(bands=5).fit(X, y)
    table = model.to_table(points=(600, 50, to_double))
    doublings = (logit(model.predict_proba(X)[:, 1]) - np.log(50)) / np.log(2)
    np.testing.assert_allclose(look_up(table, X)[0], 600 + to_double * doublings)
    assert all(line["points_lower"] <= line["points"] <= line["points_upper"] for line in table)


@pytest.mark.parametrize(("points", "message"), [((600, 50, 20), "odds"), ((600, 0, 20), "above 0"), (600, "three")])
def test_points_need_odds_and_a_scale(points, message):
    with pytest.raises(ValueError, match=message):
        frequency().to_table(points=points)


@pytest.mark.parametrize(
    "severity",
    [
        osculate.AdditiveRegressor(loss="gamma", formula="mean_claim ~ s(power) + region", bands=4),
        osculate.GLMRegressor(loss="gamma", formula="mean_claim ~ log(power) + region"),
    ],
)
def test_a_frequency_and_a_severity_make_one_tariff(severity):
    counts, claimed = frequency().banded(ROWS), ROWS.query("claims > 0")
    table = counts.to_table(severity=severity.fit(claimed, sample_weight=claimed.claims))
    premiums = counts.predict(ROWS) * severity.predict(ROWS)
    np.testing.assert_allclose(np.exp(look_up(table, ROWS)[0]) * ROWS.years, premiums, rtol=1e-9)
    assert [line["level"] for line in table].count("west") == 1
    with pytest.raises(ValueError, match="log link"):
        counts.to_table(severity=osculate.GLMRegressor(formula="mean_claim ~ power").fit(claimed))


@pytest.mark.parametrize("formula", [None, "s(value)"])
def test_a_thin_tail_stays_near_the_last_value_that_the_data_supports(formula, rng):
    value = np.r_[rng.uniform(0, 5, 30_000), rng.uniform(5, 35, 30)]
    claims = rng.poisson(0.05 * np.exp(np.minimum(value, 5) / 8))
    model = osculate.AdditiveRegressor(loss="poisson", formula=formula).fit(pd.DataFrame({"value": value}), claims)
    rates = model.predict(pd.DataFrame({"value": [5, 10, 20, 35]}))
    np.testing.assert_allclose(rates, 0.05 * np.exp(5 / 8), rtol=0.25)


def test_a_tail_whose_few_rows_confirm_the_trend_keeps_it(rng):
    X = pd.DataFrame({"x": np.r_[rng.uniform(0, 5, 3000), 20, 30, 40]})
    model = osculate.AdditiveRegressor().fit(X, X.x + rng.normal(size=3003))
    np.testing.assert_allclose(model.predict(X[-3:]), [20, 30, 40], atol=3)


def test_a_code_can_be_the_base():
    model = osculate.AdditiveRegressor(formula=FORMULA, reference={3: NEVER}, **COUNTS).fit(ROWS)
    for table in (model.to_table(), model.banded(ROWS).to_table()):
        assert [line["factor"] for line in table if line["kind"] == "special"] == [1]
