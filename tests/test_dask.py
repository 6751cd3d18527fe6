import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from distributed import Client, LocalCluster

from osculate import AdditiveRegressor, GLMRegressor, KernelClassifier, LogisticRegression, _dask, _inputs
from reference import plain


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        yield client


def test_arrays_cut_differently_with_empty_parts_and_a_missing_class(client, rng):
    case = plain(rng, "softmax", n=3000)
    order = np.argsort(case.y)
    X, y, weight = case.X[order], case.y[order], rng.random(3000)
    lazy = da.from_array(X, chunks=((0, 300, 0, *[300] * 9), 2))
    model = LogisticRegression(tol=1e-11).fit(lazy, da.from_array(y, chunks=700), weight)
    local = LogisticRegression(tol=1e-11).fit(X, y, weight)
    assert model.report_.certified and model.report_.objective == pytest.approx(local.report_.objective, abs=1e-9)
    probabilities = model.predict_proba(lazy)
    assert isinstance(probabilities, da.Array)
    np.testing.assert_allclose(probabilities.compute(), local.predict_proba(X), atol=1e-5)
    assert model.score(lazy, y) == local.score(X, y)


def test_frames_with_unknown_sizes_and_categories_that_differ(client, rng):
    frame = pd.DataFrame({"town": np.sort(rng.choice(list("abcdef"), 2000)), "age": rng.normal(size=2000)})
    frame = frame.assign(years=rng.random(2000) + 0.5, claims=rng.poisson(1, 2000))
    lazy, kept = dd.from_pandas(frame, npartitions=4), frame[frame.town != "a"]
    lazy = lazy[lazy.town != "a"]
    settings = {"loss": "poisson", "exposure_column": "years"}
    model = GLMRegressor(**settings).fit(lazy.drop(columns="claims"), lazy.claims)
    local = GLMRegressor(**settings).fit(kept.drop(columns="claims"), kept.claims)
    assert list(model.coef_names_) == list(local.coef_names_)
    np.testing.assert_allclose(model.predict(lazy).compute(), local.predict(kept), rtol=1e-4)
    assert model.report_.objective == pytest.approx(local.report_.objective, abs=1e-9)


def test_additive_model(client, rng):
    frame = pd.DataFrame({"town": np.sort(rng.choice(list("abc"), 1500)), "age": rng.uniform(size=1500)})
    frame["y"] = rng.normal(np.sin(5 * frame.age) * (frame.town == "a"), 0.2)
    model = AdditiveRegressor(formula="y ~ s(age) + s(town, bs='re') + poly(age, 2):town", interactions=1)
    local = model.fit(frame).predict(frame)
    np.testing.assert_allclose(model.fit(dd.from_pandas(frame, npartitions=3)).predict(frame), local, atol=1e-4)


@pytest.mark.parametrize("model", [GLMRegressor(alpha=0.01), AdditiveRegressor()])
def test_text_and_numbers_held_as_text(client, rng, model):
    words = rng.choice([f"word{each}" for each in range(30)], (900, 6))
    amount = rng.uniform(0, 5000, 900).round(2)
    frame = pd.DataFrame({"note": list(map(" ".join, words)), "amount": [f"{each:,.2f}" for each in amount]})
    truth = (words == "word7").any(axis=1) + amount / 5000
    frame["y"] = rng.normal(truth, 0.1)
    lazy = dd.from_pandas(frame, npartitions=3)
    local = model.fit(frame[["note", "amount"]], frame.y).predict(frame)
    np.testing.assert_allclose(model.fit(lazy[["note", "amount"]], lazy.y).predict(lazy).compute(), local, atol=0.15)
    assert np.std(local - truth) < 0.15


@pytest.mark.parametrize(
    "cells",
    [
        [None] * 200 + ["a", "b"] * 200,
        ["1", "2"] * 250 + ["5+"] * 100,
        ["10001", "94110"] * 250 + ["02134"] * 100,
        [f"{1 + row // 25:02}/03/2020" for row in range(600)],
    ],
)
def test_every_partition_has_a_say_in_the_kind_of_a_column(client, rng, cells):
    frame = pd.DataFrame({"c": cells, "y": rng.normal(size=600)})
    lazy, model = dd.from_pandas(frame, npartitions=3), GLMRegressor(missing="fill")
    local = model.fit(frame[["c"]], frame.y).predict(frame)
    np.testing.assert_allclose(model.fit(lazy[["c"]], lazy.y).predict(frame), local, atol=1e-6)


@pytest.fixture
def visits(rng):
    frame = pd.DataFrame({"x": rng.normal(size=900), "town": rng.choice(list("abc"), 900), "day": rng.random(900)})
    frame["patient"] = rng.choice([f"p{index}" for index in range(60)], 900)
    return frame.assign(y=frame.x + (frame.town == "a") + rng.normal(size=900))


@pytest.mark.parametrize(("key", "column"), [("groups", "patient"), ("times", "day")])
def test_groups_and_times_hold_out_the_same_rows_as_in_memory(client, visits, key, column):
    def path(frame):
        model = GLMRegressor(alpha=[1, 0.1, 0.01], tol=1e-12)
        return model.fit(frame[["x", "town"]], frame.y, **{key: frame[column]}).path_.scores

    np.testing.assert_allclose(path(dd.from_pandas(visits, npartitions=3)), path(visits), rtol=1e-4)


def test_summaries_and_scores_leave_the_rows_on_the_workers(client, visits, monkeypatch):
    model = GLMRegressor(intervals=True).fit(visits[["x", "town"]], visits.y)
    other = GLMRegressor().fit(visits[["x"]], visits.y)

    def figures(frame):
        X, y = frame[["x", "town"]], frame.y
        judged = model.evaluate(X, y, by="town", against=other)
        return [
            *model.summary(X, y, robust="HC1", cluster=frame.patient).std_error,
            *model.predict_interval(X)[::100].ravel(),
            *(group["expected"] for group in judged["by"]["town"] + judged["lift"]),
            *(model.score(X, y), judged["rmse"], judged["against"]["difference"]),
        ]

    expected = figures(visits)
    # The workers are other processes, so this sees only the client.
    monkeypatch.setattr(_inputs, "table", lambda *_: pytest.fail("rows were read on the client"))
    assert figures(dd.from_pandas(visits, npartitions=3)) == pytest.approx(expected, rel=1e-9)


def test_several_targets_keep_their_names(client, visits):
    lazy = dd.from_pandas(visits, npartitions=3)
    model = GLMRegressor(loss="logcosh").fit(lazy[["x", "town"]], lazy[["y", "day"]].repartition(npartitions=2))
    local = GLMRegressor(loss="logcosh").fit(visits[["x", "town"]], visits[["y", "day"]])
    np.testing.assert_allclose(model.coef_, local.coef_, atol=1e-5)
    assert "prediction_day" in model.to_sql()


def test_learned_kernel(client, rng):
    X = rng.normal(size=(300, 3))
    y = X[:, 0] * X[:, 1] > 0
    model = KernelClassifier(kernel="auto").fit(da.from_array(X[:200], chunks=70), y[:200])
    assert model.score(X[200:], y[200:]) > 0.85 and model.feature_importances_[2] < 0.05


def test_kernel_model(client, rng):
    case = plain(rng, "logistic", n=3000)
    settings = {"centers": case.X[:40], "gamma": 0.2, "alpha": 1e-5, "tol": 1e-10}
    model = KernelClassifier(**settings).fit(da.from_array(case.X, chunks=1000), case.y)
    assert model.report_.objective == pytest.approx(
        KernelClassifier(**settings).fit(case.X, case.y).report_.objective, abs=1e-9
    )


def test_bad_cells_are_placed(client):
    X = da.from_array(np.array([[1.0], [2.0], [3.0], [np.nan]]), chunks=2)
    with pytest.raises(ValueError, match=r"row 1, column 'x0'.*partition 1"):
        GLMRegressor().fit(X, np.arange(4.0))


def test_a_worker_stopped_in_mid_fit_costs_only_time(client, rng, monkeypatch):
    case, ask, rounds = plain(rng, "logistic", n=4000), _dask.Workers.ask, []

    def ask_after_a_loss(workers, request):
        rounds.append(request)
        if len(rounds) == 6:
            client.restart_workers(list(client.nthreads())[:1])
        return ask(workers, request)

    monkeypatch.setattr(_dask.Workers, "ask", ask_after_a_loss)
    parts = [da.from_delayed(delayed(np.copy)(part), part.shape, float) for part in np.split(case.X, 4)]
    model = case.estimator().fit(da.concatenate(parts), case.y)
    assert len(rounds) > 6 and model.report_.objective == pytest.approx(case.fit().report_.objective, abs=1e-9)
