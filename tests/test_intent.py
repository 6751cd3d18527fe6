"""Formulas, levels and labels mean what their authors meant, or are refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import get_scorer, log_loss

import osculate
from command import fit
from osculate import AdditiveClassifier, AdditiveRegressor, GLMRegressor, KernelClassifier, LogisticRegression
from runtimes import run_onnx

pytestmark = pytest.mark.filterwarnings("ignore:categories unseen")
SIZES = ["small", "medium", "large"]


@pytest.fixture
def table(rng):
    X = pd.DataFrame({"x": rng.normal(size=300), "n": rng.integers(-2, 3, 300), "flag": rng.random(300) < 0.3})
    return X.assign(g=rng.choice(list("abc"), 300, p=[0.1, 0.3, 0.6]), size=np.digitize(rng.logistic(2 * X.x), [-1, 1]))


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("x * flag", ["x", "flag", "x:flag"]),
        ("x:flag", ["x:flag[FALSE]", "x:flag[TRUE]"]),
        ("0 + I(n > 0)", ["I(n > 0)[FALSE]", "I(n > 0)[TRUE]"]),
        ("(g - 1) * x", ["g[a]", "g[b]", "g[c]", "x", "g:x[b]", "g:x[c]"]),
        ("(g + x - 1)^2", ["g[a]", "g[b]", "g[c]", "x", "g:x[b]", "g:x[c]"]),
    ],
)
def test_terms_are_coded_as_r_codes_them(table, formula, names):
    model = GLMRegressor(formula=formula).fit(table, table["size"])
    assert list(model.coef_names_) == names
    np.testing.assert_allclose(run_onnx(model.to_onnx(), table).prediction, model.predict(table), atol=1e-9)


def test_any_number_but_zero_is_true(table):
    for formula, truth in [
        ("I(n & x > 0)", (table.n != 0) & (table.x > 0)),
        ("I(n | flag == TRUE)", (table.n != 0) | table.flag),
    ]:
        np.testing.assert_allclose(GLMRegressor(formula=formula).fit(table, 1.0 * truth).coef_, 1)


@pytest.mark.parametrize(
    ("formula", "cause"), [("I(0 < x <= 1)", "chained"), ("((x + n + g + flag + .)^2)^9 + s", "no column")]
)
def test_formulas_that_mean_nothing_are_refused(table, formula, cause):
    with pytest.raises(ValueError, match=cause):
        GLMRegressor(formula=formula).fit(table, table.x)


def test_a_power_of_a_power_is_refused(rng):
    with pytest.raises(ValueError, match="may expand"):
        GLMRegressor(formula="(.^11)^999").fit(rng.normal(size=(9, 11)), range(9))


def test_a_trend_and_a_season_of_one_column_are_two_terms(rng):
    day = rng.uniform(0, 700, 900)
    truth = (day / 400) ** 2 + np.cos(2 * np.pi * day / 7)
    model = AdditiveRegressor(formula='s(x0, k=4) + s(x0, bs="cc", period=7)').fit(day[:, None], rng.normal(truth, 0.1))
    assert list(model.term_names_) == ["s(x0)", "s(x0).2"] and np.std(model.predict(day[:, None]) - truth) < 0.03


@pytest.mark.parametrize(
    "model",
    [
        GLMRegressor(formula="g * x + g:flag"),
        GLMRegressor(alpha=0.1),
        AdditiveRegressor(formula="g + s(x, by=g) + n"),
        AdditiveRegressor(formula='s(g, bs="re") + ti(x, g)'),
    ],
)
@pytest.mark.parametrize("level", ["new", None])
def test_an_unseen_or_blank_level_gets_the_mean_effect(table, model, level):
    model.set_params(missing="fill").fit(table, table.x * (table.g == "b") + 5 * (table.g == "a") + table["size"] / 9)
    shares = table.g.value_counts(normalize=True)
    expected, rows = (
        sum(share * model.predict(table.assign(g=name)) for name, share in shares.items()),
        table.assign(g=level),
    )
    np.testing.assert_allclose(model.predict(rows), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_terms(rows).sum(axis=1) + model.baseline_, expected, atol=1e-9)
    np.testing.assert_allclose(run_onnx(model.to_onnx(), rows).prediction, expected, atol=1e-9)


@pytest.mark.parametrize("estimator", [LogisticRegression, AdditiveClassifier, KernelClassifier])
def test_an_ordinal_model_follows_a_declared_order(table, estimator):
    X, ordered = table[["x"]], pd.Categorical.from_codes(table["size"], SIZES, ordered=True)
    expected = estimator(ordinal=True).fit(X, table["size"]).predict_proba(X)[:, np.argsort(SIZES)]
    for y in ordered, pl.Series(list(ordered), dtype=pl.Enum(SIZES)), pa.array(ordered):
        model = estimator(ordinal=True).fit(X, y)
        assert list(model.order_) == SIZES and list(model.classes_) == sorted(SIZES)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-7)
    assert (model.predict(X) == model.classes_[model.decision_function(X).argmax(axis=1)]).all()
    assert -get_scorer("neg_log_loss")(model, X, list(ordered)) == pytest.approx(log_loss(list(ordered), expected))
    np.testing.assert_allclose(run_onnx(model.to_onnx(), X).drop(columns="prediction"), expected, atol=1e-5)
    with pytest.raises(ValueError, match="are words"):
        estimator(ordinal=True).fit(X, ordered.as_unordered())


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_command_follows_the_order_of_a_parquet_dictionary(table, library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = table[["x"]].assign(y=pd.Categorical.from_codes(table["size"], SIZES, ordered=True))
    if library == "pandas":
        rows.to_parquet("a.parquet", row_group_size=70)
    else:
        pl.DataFrame({"x": table.x, "y": pl.Series(list(rows.y), dtype=pl.Enum(SIZES))}).write_parquet("a.parquet")
    fit("a.parquet", "--loss", "ordinal")
    assert list(osculate.load("m.osc").order_) == SIZES
    rows.to_csv("a.csv", index=False)
    assert "--order" in fit("a.csv", "--loss", "ordinal", status=2)


def test_calibration_keeps_ordered_classes_apart(table):
    X, y = table[["x"]], np.array(SIZES)[table["size"]]
    chances = CalibratedClassifierCV(LogisticRegression(ordinal=SIZES), cv=3).fit(X, y).predict_proba(X)
    assert log_loss(y, chances) < 0.85


@pytest.mark.parametrize("estimator", [GLMRegressor, AdditiveRegressor])
def test_selectors_choose_columns_and_not_coefficients(table, estimator):
    X, y = table[["n", "g", "x"]], 3 * (table.g == "b") + table["size"] / 9
    assert list(SelectFromModel(estimator()).fit(X, y).get_feature_names_out()) == ["g"]
    gappy = table[["n", "x"]].mask(table.flag, axis=0)
    assert list(RFE(estimator(missing="fill"), n_features_to_select=1).fit(gappy, table.x).get_feature_names_out()) == [
        "x"
    ]


def test_numbers_and_times_do_not_stand_for_each_other():
    days = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=9)})
    for fitted, given in [(days, pd.DataFrame({"day": [20220101]})), (pd.DataFrame({"day": range(9)}), days)]:
        with pytest.raises(ValueError, match="column 'day'"):
            GLMRegressor().fit(fitted, range(9)).predict(given)


def test_a_model_of_a_matrix_finds_its_own_names_in_any_order(rng):
    X = rng.normal(size=(30, 3))
    frame = pd.DataFrame(X).add_prefix("x")[["x2", "x0", "x1"]]
    np.testing.assert_allclose(GLMRegressor().fit(X, X[:, 0]).predict(frame), X[:, 0])


def test_a_dask_target_is_matched_by_its_index(table):
    table = table.set_axis(3 * np.arange(len(table)))
    X = dd.from_pandas(table[["x"]], npartitions=3)
    backwards = dd.from_pandas(2 * table.x, npartitions=3).map_partitions(lambda part: part[::-1])
    assert GLMRegressor().fit(X, backwards).coef_[0] == pytest.approx(2)


def test_no_column_in_use_is_suggested():
    X = pd.DataFrame({"rate": [1.0, 2, 4], "rates": [3.0, 1, 2]})
    for model in GLMRegressor(), GLMRegressor(formula="rate + rates"):
        with pytest.raises(ValueError, match=r"no column 'rate'$"):
            model.fit(X, [1, 2, 3]).predict(X[["rates"]])
