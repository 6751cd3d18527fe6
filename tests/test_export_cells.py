"""Whatever a cell holds, an export gives the answer of `predict` or none, and no cell fails a query."""

import io

import numpy as np
import pandas as pd
import pytest

import osculate
from command import fit, run, write
from osculate import AdditiveRegressor, GLMRegressor, LogisticRegression
from runtimes import connect, run_onnx, run_sql

pytestmark = pytest.mark.filterwarnings("ignore:categories unseen")


@pytest.fixture(scope="module", params=["duckdb", "postgresql", "sqlite"])
def database(request):
    with connect(request.param) as connection:
        yield request.param, connection


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(database, model, X, **types):
    return run_sql(database[1], model.to_sql(database[0]), X, given_types=types).prediction.to_numpy(float)


def test_offsets_from_utc_are_read(database):
    X = pd.DataFrame({"at": pd.date_range("2021-03-01", periods=30, freq="h")})
    model = GLMRegressor(missing="fill").fit(X, range(30))
    cells = ["2021-03-01 10:00:00-03:00", "2021-03-01T05:00:00Z", "2021-03-02", "soon", "20210301", None]
    found = scored(database, model, pd.DataFrame({"at": cells}))
    np.testing.assert_allclose(found, [13, 5, 24, np.nan, np.nan, 14.5], atol=1e-4)


def test_decimal_and_collated_columns_find_their_levels(database):
    X = pd.DataFrame({"excess": ["10", "0.5"] * 4, "code": ["ab", "ab", "AB", "AB"] * 2})
    model = GLMRegressor().fit(X, [0, 1, 10, 11] * 2)
    collated = {"postgresql": 'TEXT COLLATE "POSIX"'}.get(database[0], "TEXT COLLATE NOCASE")
    np.testing.assert_allclose(
        scored(database, model, X[:4], excess="DECIMAL(9, 4)", code=collated), [0, 1, 10, 11], atol=1e-9
    )


@pytest.mark.parametrize("formula", ["x", "I(x > 1)", "exp(x / 9) + x:z + I(x^3)", "poly(x, 4)", "s(x)"])
def test_wild_cells_give_the_answer_or_none(database, rng, formula):
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["x", "z"])
    estimator = AdditiveRegressor if formula == "s(x)" else GLMRegressor
    model = estimator(formula=formula, loss="poisson", missing="fill").fit(X, rng.poisson(np.exp(X.x)))
    cells = ["0.5", "9999", "-9999", "1e140", "1e-170", "Infinity", "-Infinity", "$3", "NA"]
    wild = pd.DataFrame({"x": cells, "z": cells})

    def answer(row):
        try:
            return model.predict(wild[row : row + 1])[0]
        except ValueError:
            return np.nan

    expected, found = np.array([answer(row) for row in range(len(cells))]), scored(database, model, wild)
    assert (np.isclose(found, expected) | np.isnan(found)).all() and not np.isnan(found[[0, 4, 8]]).any()
    assert np.isnan(run_onnx(model.to_onnx(), wild[5:7].astype(float)).prediction).all()


def test_a_long_sum_runs_and_a_huge_one_is_refused(database, rng):
    X = pd.DataFrame(rng.normal(size=(20, 130))).add_prefix("c")
    model = GLMRegressor(formula=f"I({' - '.join(X)})").fit(X, X.c0)
    np.testing.assert_allclose(scored(database, model, X), model.predict(X))
    with pytest.raises(ValueError, match="nests too deeply"):
        GLMRegressor(formula=f"I({'c0 + ' * 5000} c1)").fit(X, X.c0).to_sql(database[0])


def test_results_that_a_database_would_confuse_are_refused():
    model = LogisticRegression().fit(pd.DataFrame({"x": [0.0, 1]}), ["x" * 60 + "a", "x" * 60 + "b"])
    with pytest.raises(ValueError, match="cannot tell"):
        model.to_sql("postgresql")


def test_onnx_reads_the_levels_of_a_column_of_fixed_width():
    model = GLMRegressor().fit(pd.DataFrame({"town": ["Pau", "Metz"] * 2}), [1, 2] * 2)
    found = run_onnx(model.to_onnx(), pd.DataFrame({"town": ["Pau".ljust(40), "Metz".ljust(40)]}))
    np.testing.assert_allclose(found.prediction, [1, 2])


def test_the_marks_of_missing_cells_belong_to_the_model(database):
    write("a.csv", ["x,g,y", "-1,a,50", "none,b,50", "2,none,9", *(f"{x},{'ab'[x % 2]},{x}" for x in range(9))])
    fit("a.csv", "--alpha", 0, "--loss", "squared", "--missing-values=-1,none")
    X, model = pd.read_csv("a.csv")[:4], osculate.load("m.osc")
    for found in model.predict(X), scored(database, model, X), model.fit(X, X.pop("y")).predict(X):
        np.testing.assert_allclose(found, [50, 50, 9, 0], atol=1e-7)
    assert {line["level"] for line in model.to_table() if line["kind"] == "missing_mark"} == {"-1", "none"}


def test_a_rating_table_has_the_threshold_and_no_idle_term(rng):
    X = pd.DataFrame({"x": rng.normal(size=200)})
    table = pd.DataFrame(LogisticRegression().fit(X, X.x > 0).set_threshold(0.2).to_table())
    assert list(table.points[table.kind == "threshold"]) == [pytest.approx(np.log(0.25))]
    idle = AdditiveRegressor().fit(
        pd.DataFrame({"g": list("ab") * 50}), np.repeat(rng.normal(size=50), 2) + rng.normal(size=100) / 99
    )
    assert [(line["kind"], line["error"]) for line in idle.to_table()] == [("base", 0)]


def test_parquet_output_keeps_keys_and_labels_exactly():
    labels, keys = ["-low", "=high"] * 3, ["=1+1", "007", "@x", "+4 1", None, "é"]
    table = pd.DataFrame({"id": np.arange(6) + 2**60, "key": keys, "x": [0.0, 1] * 3, "y": labels})
    table.to_parquet("a.parquet")
    fit("a.parquet", "--ignore", "id,key", "--alpha", 0.01)
    flags = ("predict", "m.osc", "a.parquet", "--keep", "id,key", "--reasons", 1)
    run(*flags, "-o", "scores.parquet")
    exact, guarded = pd.read_parquet("scores.parquet"), pd.read_csv(io.StringIO(run(*flags).stdout))
    pd.testing.assert_frame_equal(exact[["id", "key"]], table[["id", "key"]])
    assert list(exact.prediction) == labels and guarded.prediction[1] == "'=high"
    np.testing.assert_allclose(exact["probability_=high"], guarded["probability_=high"])
