"""A banded model is a short one of steps, at the optimum for those steps."""

import functools
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.metrics import mean_poisson_deviance

import osculate
from command import fit, predict
from policies import NEVER, policies
from rating import INVERSES, look_up

ROWS = policies(20_000).drop(columns="mean_claim")
X, CLAIMS = ROWS.drop(columns="claims"), ROWS.claims


@functools.cache
def smooth():
    settings = {"loss": "poisson", "exposure_column": "years", "special": {"months_since_claim": [NEVER]}}
    return osculate.AdditiveRegressor(**settings).fit(X, CLAIMS)


@functools.cache
def banded():
    return smooth().banded(X, CLAIMS)


def lines(model, variable, kind="band"):
    return pd.DataFrame(model.to_table()).query("term == @variable and kind == @kind")


def test_it_is_short_and_loses_little_on_new_rows():
    later = policies(100_000, seed=1)
    losses = [mean_poisson_deviance(later.claims, model.predict(later[list(X)])) for model in (banded(), smooth())]
    assert losses[0] < 1.003 * losses[1] and len(banded().to_table()) < 40
    assert smooth().bands is None


def test_rating_by_hand_gives_the_prediction():
    later = policies(500, seed=1)[list(X)].astype({"age": float})
    later.loc[:3, ["age", "region"]] = [[24.5, "new"], [np.nan, None], [-1e9, "west"], [1e9, "west"]]
    score, error = look_up(banded().to_table(), later)
    with pytest.warns(UserWarning, match="unseen"):
        np.testing.assert_allclose(np.exp(score) * later.years, banded().predict(later), rtol=1e-12)
    assert not error.any()


def test_factors_exposures_and_intervals_are_those_of_a_glm_of_its_steps():
    table = pd.DataFrame(banded().to_table()).query("kind != 'exposure'")
    # Each line's rows, by rating with that line alone.
    members = np.transpose(
        [
            look_up([line | {"points": 1.0 * (at == own)} for at, line in enumerate(banded().to_table())], X)[0]
            for own in table.index
        ]
    )
    np.testing.assert_allclose(table.exposure, X.years.to_numpy() @ members, atol=1e-6)
    steps = pd.get_dummies(table.points).drop(columns=0.0).to_numpy(float)
    peer = sm.GLM(CLAIMS, members @ steps, sm.families.Poisson(), exposure=X.years).fit()
    np.testing.assert_allclose(table.factor, np.exp(steps @ peer.params), rtol=1e-4)
    np.testing.assert_allclose(table[["factor_lower", "factor_upper"]], np.exp(steps @ peer.conf_int()), rtol=5e-3)


@pytest.mark.parametrize("most", [2, 5])
def test_breaks_are_few_and_round_and_bands_have_exposure(most):
    model = smooth().banded(X, CLAIMS, bands=most)
    for name in ("age", "power", "months_since_claim"):
        bands = lines(model, name)
        assert 2 <= len(bands) <= most and (bands.lower[1:] % 1 == 0).all()
        assert bands.exposure.min() > 0.01 * X.years.sum()


def test_true_steps_are_found(rng):
    X = pd.DataFrame({"x": rng.uniform(0, 100, 5000), "noise": rng.normal(size=5000)})
    y = 2.0 * (X.x >= 30) - (X.x >= 75) + rng.normal(size=5000) / 10
    table = pd.DataFrame(osculate.AdditiveRegressor(bands=3).fit(X, y).to_table())
    assert list(table.query("term == 'x' and kind == 'band'").lower[1:]) == [30, 75]


def test_idle_columns_do_not_take_up_what_the_steps_of_others_leave(rng):
    X = pd.DataFrame(rng.uniform(0, 1, (1000, 4)), columns=["x", "idle_1", "idle_2", "idle_3"])
    model = osculate.AdditiveRegressor(bands=3).fit(X, 5 * X.x + rng.normal(size=1000) / 20)
    assert {line["term"] for line in model.to_table()} == {"base", "x"}


def test_given_breaks_are_kept():
    model = smooth().banded(X, CLAIMS, bands={"age": [50, 21.5, 30, 500]})
    assert list(lines(model, "age").lower[1:]) == [21.5, 30, 50] and len(lines(model, "power")) > 1


def test_levels_that_do_not_differ_are_merged(rng):
    X = pd.DataFrame({"g": rng.choice(list("abcdef"), 6000)})
    noise = pd.Series(rng.normal(size=6000))
    y = X.g.map({"a": 0, "b": 1, "c": 0, "d": 1, "e": 3, "f": 0}) + noise - noise.groupby(X.g).transform("mean") * 0.9
    points = lines(osculate.AdditiveRegressor(bands="auto").fit(X, y), "g", "level").groupby("points")["level"].sum()
    assert ["".join(sorted(group)) for group in points] == ["acf", "bd", "e"]


def test_a_monotone_term_stays_monotone_in_its_pairs(rng):
    X = pd.DataFrame(rng.uniform(0, 1, (4000, 2)), columns=["x", "z"])
    y = X.x * (4 * X.z - 1) + np.sin(12 * X.x) / 4 + rng.normal(size=4000) / 5
    model = osculate.AdditiveRegressor(monotone={"x": "increasing"}, formula="te(x, z)").fit(X, y).banded(X, y, bands=6)
    grid = pd.DataFrame(np.mgrid[0:1:101j, 0:1:101j].reshape(2, -1).T, columns=["x", "z"])
    assert (np.diff(model.predict(grid).reshape(101, 101), axis=0) >= -1e-12).all()
    assert any(line["variable_2"] for line in model.to_table())


@pytest.mark.parametrize(
    "loss", ["squared", "gamma", "tweedie", "binomial", "negative_binomial", "quantile", "logcosh"]
)
def test_every_loss_is_banded(loss, rng):
    X = pd.DataFrame({"x": rng.uniform(0, 1, 1500), "g": rng.choice(["a", "b"], 1500)})
    y = (1 + 3 * X.x**2 + (X.g == "a") + rng.random(1500)) / 6
    y = np.floor(30 * y) if loss == "negative_binomial" else y
    model = osculate.AdditiveRegressor(loss=loss).fit(X, y).banded(X, y)
    table = model.to_table()
    np.testing.assert_allclose(INVERSES[table[0]["level"]](look_up(table, X)[0]), model.predict(X), rtol=1e-9)
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.93


def test_a_clone_a_file_the_command_and_dask_give_the_same_tariff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = banded().predict(X)
    np.testing.assert_allclose(clone(banded()).fit(X, CLAIMS).predict(X), expected, rtol=1e-6)
    smooth().save("smooth.osc")
    osculate.load("smooth.osc").banded(X, CLAIMS).save("banded.osc")
    loaded = osculate.load("banded.osc")
    assert loaded.to_table() == banded().to_table() and loaded.bands == "auto"
    ROWS.to_csv("rows.csv", index=False)
    flags = "--additive --bands auto --exposure years --special months_since_claim=999"
    fit("rows.csv", *flags.split(), target="claims")
    np.testing.assert_allclose(predict("rows.csv"), expected, rtol=1e-4)
    with dask.config.set(scheduler="synchronous"):
        parts = dd.from_pandas(ROWS, npartitions=3)
        np.testing.assert_allclose(smooth().banded(parts[list(X)], parts.claims).predict(X), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        (1, "at least 2"),
        (301, "bands must be from 2"),
        ("few", "bands must be 'auto'"),
        (None, "bands must be 'auto'"),
        ({"region": [1]}, "breaks for 'region'"),
        ({"age": [np.nan]}, "bands"),
    ],
)
def test_mistakes_are_named(bands, message):
    with pytest.raises(ValueError, match=message):
        smooth().banded(X, CLAIMS, bands=bands)


@pytest.mark.parametrize("side", ["offset", "sample_weight"])
def test_what_the_fit_had_beside_its_table_is_not_lost(side):
    given = {side: X.years}
    model = pickle.loads(pickle.dumps(osculate.AdditiveRegressor(loss="poisson").fit(X[["age"]], CLAIMS, **given)))
    with pytest.raises(ValueError, match=r"offset|weights"):
        model.banded(X[["age"]], CLAIMS)
    exposure = np.exp(X.years).sum() if side == "offset" else X.years.sum()
    assert model.banded(X[["age"]], CLAIMS, **given).to_table()[0]["exposure"] == pytest.approx(exposure)


def test_a_model_with_no_intercept_keeps_its_level():
    model = osculate.AdditiveRegressor(formula="claims ~ 0 + region + s(age)", loss="poisson", exposure_column="years")
    assert model.fit(ROWS).banded(ROWS).predict(ROWS).sum() == pytest.approx(CLAIMS.sum(), rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_pair_without_main_effects_is_kept_and_rated_apart_from_its_codes(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(-1, 1, 5000), "b": np.where(np.arange(5000) % 9, rng.uniform(0, 10, 5000), 999)})
    y = X.a * (X.b - 5) * (X.b < 999) + 3 * rng.normal(size=5000)
    smooth = osculate.AdditiveRegressor(special={"b": [999]}, formula="te(a, b)").fit(X, y)
    model = smooth.banded(X, y)
    assert model.score(X, y) > 0.75 * smooth.score(X, y)
    np.testing.assert_allclose(look_up(model.to_table(), X)[0], model.predict(X), atol=1e-9)


@pytest.mark.parametrize(("column", "formula"), [("region", "region"), ("age", None)])
def test_summed_rows_give_as_good_a_tariff(column, formula):
    rows = policies(300_000)
    sums = rows.groupby(column, as_index=False)[["claims", "years"]].sum()
    model = osculate.AdditiveRegressor(loss="poisson", exposure_column="years", formula=formula, bands="auto")
    errors = model.fit(sums[[column, "years"]], sums.claims).predict(sums[[column, "years"]]) - sums.claims
    assert np.mean(errors**2 / np.maximum(sums.claims, 1)) < 2


def test_a_column_of_codes_alone_keeps_their_effects(rng):
    X = pd.DataFrame({"z": rng.choice([1, 2], 500)})
    y = 3.0 * X.z + rng.normal(size=500)
    model = osculate.AdditiveRegressor(special={"z": [1, 2]}, bands="auto").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.groupby(X.z).transform("mean"), atol=1e-6)


def test_dates_are_cut_at_the_starts_of_months_or_where_the_user_says(rng):
    days = rng.integers(0, 2000, 4000)
    X, y = pd.DataFrame({"d": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")}), rng.normal(days / 500)
    smooth = osculate.AdditiveRegressor(reference={"d": "2024-06-01"}).fit(X, y)
    model = smooth.banded(X, y, bands=5)
    assert set(model.term_names_) <= {line["term"] for line in smooth.to_table()}
    assert list(pd.to_datetime(lines(model, "d").lower[1:], unit="D").dt.day) == [1] * 4
    given = lines(smooth.banded(X, y, bands={"d": ["2021-03-04", pd.Timestamp("2023-01-01")]}), "d")
    assert given.level.iloc[1] == "[2021-03-04,2023-01-01)" and given.points.iloc[2] == 0


@pytest.mark.parametrize("loss", ["squared", "gamma", "poisson"])
def test_the_unit_of_the_weights_changes_no_band(rng, loss):
    X = pd.DataFrame({"x": rng.lognormal(0, 1, 400)})
    y = rng.poisson(5 * X.x) + 1
    model = osculate.AdditiveRegressor(loss=loss, bands="auto")
    for weight in (20, 1000):
        predicted = model.fit(X, y, sample_weight=np.full(400, weight)).predict(X)
        assert np.unique(predicted, return_counts=True)[1].min() >= 20


def test_summed_rows_merge_the_levels_that_their_rows_do(rng):
    rows = pd.DataFrame({"region": rng.choice(list("abcdef"), 40_000), "years": 1.0})
    rows["claims"] = rng.poisson(np.where(rows.region < "d", 0.1, 0.2))
    sums = rows.groupby("region", as_index=False).sum()
    model = osculate.AdditiveRegressor(loss="poisson", exposure_column="years", formula="region", bands="auto")
    asked = sums[["region"]].assign(years=1.0)
    of_rows, of_sums = (model.fit(own[["region", "years"]], own.claims).predict(asked) for own in (rows, sums))
    assert len(set(of_rows)) < 4
    np.testing.assert_allclose(of_sums, of_rows, rtol=1e-5)


def test_a_table_of_counts_for_each_class_is_banded_as_finely_as_its_rows(rng):
    rows = pd.DataFrame({"age": rng.integers(20, 80, 100_000)})
    rows["y"] = rng.logistic(size=len(rows)) < (rows.age - 50) / 15
    tallies = rows.value_counts().reset_index()
    model = osculate.AdditiveClassifier(bands="auto")
    of_rows = len(lines(model.fit(rows[["age"]], rows.y), "age"))
    assert len(lines(model.fit(tallies[["age"]], tallies.y, sample_weight=tallies["count"]), "age")) >= 0.8 * of_rows


def test_breaks_and_references_are_read_as_the_command_reads_them(rng):
    days = rng.integers(0, 2000, 1000)
    X = pd.DataFrame(
        {"d": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "income": rng.uniform(0, 9e3, 1000)}
    )
    y = rng.normal(days / 500 + X.income / 3000)
    noon = pd.Timestamp("2021-06-01 14:00+02:00")
    breaks = {"income": ["2000", "5000"], "d": [noon, np.datetime64("2023-01-01")]}
    model = osculate.AdditiveRegressor(bands=breaks, reference={"d": noon}).fit(X, y)
    assert list(lines(model, "income").lower[1:]) == [2000, 5000]
    assert list(lines(model, "d").lower[1:]) == [18779.5, 19358]

    for settings, said in [
        ({"bands": {"d": [2021, 2023]}}, "no break within the values of 'd', which run from 2020-01-"),
        ({"bands": {"income": ["2021-01-01"]}}, "no break within the values of 'income'"),
        ({"bands": {"d": [pd.NaT]}}, "a finite number or a date"),
        ({"bands": {"d": ["now"]}}, "a finite number or a date"),
        ({"reference": {"income": "2021-01-01"}}, "its reference must be a number"),
    ]:
        with pytest.raises(ValueError, match=said):
            osculate.AdditiveRegressor(**settings).fit(X, y)


def test_a_fit_on_the_sample_of_a_time_limit_says_how_to_band_it():
    hasty = clone(smooth()).set_params(time_limit=1e-6)
    with pytest.warns(match="time_limit"):
        hasty.fit(X, CLAIMS)
    with pytest.raises(ValueError, match="fit once with bands"):
        hasty.banded(X, CLAIMS)
