"""Frames whose values are held as text, rows held as plain objects, and cells unlike those of training."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import osculate
from command import fit, predict, run
from osculate import AdditiveRegressor, GLMRegressor, KernelRegressor

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def orders(rng):
    X = pd.DataFrame({"price": rng.uniform(1, 3000, 200).round(2), "town": rng.choice(["Bonn", "Kiel"], 200)})
    X["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(300, size=200), "D")
    X["wait"], X["paid"] = pd.to_timedelta(rng.integers(600, size=200), "min"), rng.random(200) < 0.5
    y = X.price / 1000 + (X.town == "Bonn") + X.day.dt.day_of_year / 100 + X.paid + rng.normal(size=200) / 10
    return X.assign(price=X.price.mask(X.index == 0)), y


def as_text(X):
    """As a German spreadsheet shows it."""
    price = [" " if np.isnan(cell) else f"{cell:_.2f} €".replace(".", ",").replace("_", ".") for cell in X.price]
    return X.astype(str).assign(price=price, day=X.day.dt.strftime("%d.%m.%Y"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_text_gives_the_model_that_values_give(orders, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = orders
    expected = GLMRegressor(missing="fill").fit(X, y).predict(X)
    model = GLMRegressor(missing="fill").fit(frame(as_text(X)), y)
    np.testing.assert_allclose(model.predict(X), expected)
    model.save("m.osc")
    # Alone, these rows could as well start with the month.
    doubtful = X.day.dt.day <= 12
    for copy in (model, pickle.loads(pickle.dumps(model)), osculate.load("m.osc")):
        np.testing.assert_allclose(copy.predict(frame(as_text(X[doubtful]))), expected[doubtful])
    as_text(X[doubtful]).to_csv("new.csv", index=False)
    np.testing.assert_allclose(predict("new.csv"), expected[doubtful])


def test_a_true_number_keeps_its_point_beside_decimal_commas():
    model = GLMRegressor().fit(pd.DataFrame({"x": ["1234,5", "2,25", "7,5"]}), [1234.5, 2.25, 7.5])
    cells = [1.125, "1,125", Decimal("1.125")]
    for rows in (pd.DataFrame({"x": cells}), {"x": cells}, {"x": cells[2], "tags": ["unread", "too"]}):
        np.testing.assert_allclose(model.predict(rows), 1.125)


def test_a_formula_leaves_its_factors_and_other_columns_as_they_are():
    X = pd.DataFrame({"version": ["1.1", "1.10", "1.2"] * 20, "unread": "03/04/2020"})
    np.testing.assert_allclose(GLMRegressor(formula="factor(version)").fit(X, [1, 5, 9] * 20).predict(X[:3]), [1, 5, 9])


def test_codes_stay_categories(rng):
    def names(cells, **settings):
        return list(GLMRegressor(**settings).fit(pd.DataFrame({"c": cells * 9}), np.arange(27.0)).coef_names_)

    assert names(["01", "02", "10"]) == ["c[02]", "c[10]"]
    codes = pd.DataFrame({"c": [*map(str, range(50)), "15A"] * 3})
    assert len(GLMRegressor().fit(codes, np.arange(153.0)).coef_) == 50
    assert names(["2", "4", "5+"]) == ["c[4]", "c[5+]"]
    assert names(["1", "2", "7"], categorical_features=["c"]) == names(["1", "2", "7"], formula="c") == ["c[2]", "c[7]"]
    with pytest.warns(UserWarning, match="if they are codes, name it in categorical_features"):
        assert names(["1", "2", "7"]) == ["c"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{row}.5" for row in range(59)] + ["soon"], "row 59, column 'c': 'soon' is not a number; convert"),
        ([f"0{1 + row % 9}/0{1 + row // 9}/2020" for row in range(60)], "column 'c': .* the day or the month"),
    ],
)
def test_text_that_is_in_doubt_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        GLMRegressor().fit(pd.DataFrame({"c": cells}), np.arange(60.0))


@pytest.mark.parametrize("model", [GLMRegressor(missing="fill"), AdditiveRegressor(), KernelRegressor(kernel="auto")])
def test_dictionaries_and_arrays_of_objects_are_scored(orders, model):
    X, y = orders
    expected = model.fit(X, y).predict(X)
    for rows in (
        X.to_numpy(),
        X.to_numpy().tolist(),
        X.to_dict("records"),
        X.to_dict("list"),
        as_text(X).to_dict("series"),
    ):
        np.testing.assert_allclose(model.predict(rows), expected, atol=1e-9)
    row = X.iloc[0].to_dict() | {"price": None, "day": str(X.day[0].date()), "unread": object()}
    np.testing.assert_allclose(model.predict(row), expected[:1], atol=1e-9)
    np.testing.assert_allclose(model.predict_terms(row), model.predict_terms(X[:1]), atol=1e-9)
    with pytest.raises(ValueError, match="town"):
        model.predict({name: cell for name, cell in row.items() if name != "town"})
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.predict(X.to_numpy()[:, 1:])


def test_only_the_learned_kernel_fills_missing_cells_unasked(orders):
    with pytest.raises(ValueError, match="missing"):
        KernelRegressor().fit(*orders)
    with pytest.raises(ValueError, match="missing"):
        KernelRegressor(kernel="auto", missing="error").fit(*orders)


@pytest.mark.parametrize(
    "model",
    [
        GLMRegressor(),
        GLMRegressor(formula="log(area) + year"),
        AdditiveRegressor(),
        KernelRegressor(),
        KernelRegressor(kernel="auto"),
    ],
)
def test_a_far_cell_is_named_and_a_near_one_is_not(rng, model, tmp_path):
    X = pd.DataFrame({"year": rng.integers(1900, 2011, 200), "area": rng.lognormal(7, 0.3, 200)})
    model.fit(X, rng.normal(X.year / 10)).save(tmp_path / "m.osc")
    model.predict(X.assign(year=2100))
    with pytest.warns(UserWarning, match=r"far outside .*\(column 'year': 2 rows, such as '9999.0'\)"):
        osculate.load(tmp_path / "m.osc").predict(X[:3].assign(year=[9999, 2000, 0]).iloc[:, ::-1])


def test_far_cells_of_a_matrix_and_of_a_file(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = rng.normal(size=(50, 2))
    with pytest.warns(UserWarning, match="column 'x1': 50 rows"):
        GLMRegressor().fit(X, X[:, 0]).predict(X + np.array([0, 100]))
    pd.DataFrame({"day": pd.date_range("2020-01-01", periods=50), "y": X[:, 0]}).to_csv("rows.csv", index=False)
    fit("rows.csv", "--alpha", 0)
    pd.read_csv(io.StringIO("day\n2020-03-01\n9999-12-31")).to_csv("new.csv", index=False)
    assert "'day' in 1 row (such as '9999-12-31')" in run("predict", "m.osc", "new.csv").stderr


def test_a_warm_start_follows_levels_by_name(rng):
    X = pd.DataFrame({"x": rng.normal(size=900), "shop": rng.choice(list("bcdefg"), 900)})
    y = X.x + X.shop.map(dict(zip("bcdefg", range(-3, 3), strict=True))) + rng.logistic(size=900) > 0
    model = osculate.LogisticRegression(warm_start=True).fit(X, y)
    before = dict(zip(model.coef_names_, model.coef_[0], strict=True))
    X.loc[0, "shop"] = "a"
    with pytest.warns(UserWarning, match="max_iter"):
        model.set_params(max_iter=0).fit(X, y)
    assert dict(zip(model.coef_names_, model.coef_[0], strict=True)) == pytest.approx(before | {"shop[a]": 0})
