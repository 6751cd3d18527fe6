"""A special code has an effect of its own, and takes no part in its column's curve."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import osculate
from command import fit, predict

CODES = {"months": [999, -7]}
GRID = pd.DataFrame({"months": np.arange(100.0)})


@pytest.fixture
def rows(rng):
    months = rng.choice([999, -7, np.nan, *range(100)], 6000, p=[0.15, 0.1, 0.05] + [0.007] * 100)
    score = np.select([months == 999, months == -7, np.isnan(months)], [0.5, -3, -1], -months / 40)
    return pd.DataFrame({"months": months, "y": rng.random(6000) < expit(score)})


@pytest.mark.parametrize(("term", "function"), [("months", np.abs), ("log1p(months)", np.log1p)])
def test_a_plain_term_is_the_number_and_an_indicator_for_each_code(rows, term, function):
    rows = rows.dropna()
    model = osculate.LogisticRegression(formula=f"y ~ {term}", special=CODES, alpha=0, tol=1e-13).fit(rows)
    ordinary = function(rows.months.where(rows.months.between(0, 99), 0))
    peer = sm.Logit(rows.y, np.c_[np.ones(len(rows)), ordinary, rows.months == 999, rows.months == -7]).fit(disp=0)
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], peer.predict(), atol=1e-6)


@pytest.mark.parametrize("monotone", [None, {"months": "decreasing"}])
@pytest.mark.parametrize("formula", [None, "s(months)", "cut(months, c(-1, 20, 40, 60, 80, 100))"])
def test_codes_and_missing_cells_get_their_rates_beside_the_curve(rows, formula, monotone):
    model = osculate.AdditiveClassifier(formula=formula, special=CODES, monotone=monotone).fit(rows[["months"]], rows.y)
    rates = rows.assign(fitted=model.predict_proba(rows[["months"]])[:, 1]).groupby("months", dropna=False).mean()
    np.testing.assert_allclose(rates.fitted[[999, -7, np.nan]], rates.y[[999, -7, np.nan]], atol=0.02)
    curve = model.predict_proba(GRID)[:, 1]
    assert np.abs(curve - expit(-GRID.months / 40)).max() < 0.09
    assert monotone is None or (np.diff(curve) <= 0).all()


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (osculate.GLMRegressor, {"alpha": 1e-3, "standardize": True}),
        (osculate.AdditiveRegressor, {}),
        (osculate.KernelRegressor, {"n_centers": 30, "alpha": 1e-3}),
        (osculate.KernelRegressor, {"kernel": "auto", "n_centers": 30}),
        (osculate.NeuronRegressor, {}),
    ],
)
def test_the_size_of_a_code_does_not_matter(rows, estimator, settings):
    def fitted(code):
        X = rows[["months"]][:400].replace(999, code)
        model = estimator(special={"months": [-7, code]}, missing="fill", **settings).fit(X, 1.0 * rows.y[:400])
        return pickle.loads(pickle.dumps(model)).predict(X)

    np.testing.assert_allclose(fitted(999), fitted(1e9), atol=1e-9)


def test_the_command_and_dask_give_the_same_model(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = rows.astype({"y": float})
    rows.to_csv("rows.csv", index=False)
    model = osculate.AdditiveRegressor(formula="y ~ s(months)", special=CODES, loss="poisson")
    expected = model.fit(rows).predict(rows)
    fit("rows.csv", "--additive", "--formula", "s(months)", "--special", "months=999,-7", "--loss", "poisson")
    np.testing.assert_allclose(predict("rows.csv"), expected, rtol=1e-4)
    assert sorted(osculate.load("m.osc").special["months"]) == [-7, 999]
    with dask.config.set(scheduler="synchronous"):
        np.testing.assert_allclose(model.fit(dd.from_pandas(rows, npartitions=3)).predict(rows), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"special": {"month": [999]}}, "special.*month"),
        ({"special": {"months": [np.inf]}}, "special"),
        ({"special": [999]}, "special must be a dict"),
        ({"special": CODES, "formula": "I(months * other)"}, "mixes it with another column"),
    ],
)
def test_mistakes_are_named(rows, settings, message):
    with pytest.raises(ValueError, match=message):
        osculate.AdditiveClassifier(**settings).fit(rows[["months"]].assign(other=np.arange(6000) % 7), rows.y)


def test_codes_that_no_row_has_get_a_warning(rows):
    with pytest.warns(UserWarning, match="'months': no row has"):
        osculate.AdditiveClassifier(special={"months": [9999]}).fit(rows[["months"]], rows.y)
