"""The cycles that a timestamp gives an additive model and a learned kernel."""

import numpy as np
import pandas as pd
import pytest

from osculate import AdditiveRegressor, KernelRegressor
from runtimes import connect, run_onnx, run_sql


def demand(days, step="h"):
    when = pd.date_range("2021-01-01", end=pd.Timestamp("2021-01-01") + pd.Timedelta(days=days), freq=step)
    daily, weekly = 3 * np.cos(2 * np.pi * (when.hour - 17) / 24), 2.0 * (when.weekday >= 5)
    return (
        pd.DataFrame({"when": when}),
        np.asarray(daily + weekly),
        np.asarray(2 * np.sin(2 * np.pi * when.day_of_year / 365)),
    )


@pytest.mark.parametrize("model", [AdditiveRegressor(), KernelRegressor(kernel="auto")])
def test_a_forecast_carries_every_cycle_on(rng, model):
    X, short, yearly = demand(1200, "13h")
    truth, past = short + yearly, 1800
    model.fit(X[:past], rng.normal(truth[:past], 0.5))
    assert np.sqrt(np.mean((model.predict(X[past:]) - truth[past:]) ** 2)) < 0.35


def test_a_cycle_needs_its_span_and_must_pay(rng):
    def cycles(X, y, **settings):
        return [name for name in AdditiveRegressor(interactions=0, **settings).fit(X, y).term_names_ if "(" in name]

    X, truth, _ = demand(100)
    y = rng.normal(truth, 0.5)
    assert cycles(X, y) == ["hour(when)", "weekday(when)"]
    assert cycles(X[:200], y[:200]) == ["hour(when)"]
    assert cycles(X[::24], y[::24])[0] == "weekday(when)"
    assert cycles(X, rng.normal(X.index / 1000)) == []
    assert cycles(X, y, monotone={"when": "increasing"}) == []


def test_noise_seldom_keeps_a_cycle(rng):
    X = demand(800, "19h")[0]
    fits = [AdditiveRegressor(interactions=0).fit(X, rng.normal(size=len(X))) for _ in range(10)]
    assert sum(len(model.term_names_) - 1 for model in fits) <= 5


def test_the_exports_have_the_cycles(rng):
    X, short, yearly = demand(800, "547min")
    model = AdditiveRegressor().fit(X, rng.normal(short + yearly, 0.3))
    assert {"hour(when)", "weekday(when)", "day_of_year(when)"} <= {line["term"] for line in model.to_table()}
    later = pd.DataFrame({"when": [*pd.date_range("2024-02-27", periods=99, freq="97min"), pd.NaT]})
    expected = model.predict(later)
    np.testing.assert_allclose(run_onnx(model.to_onnx(), later).prediction, expected, atol=1e-6)
    for dialect in ("duckdb", "postgresql", "sqlite"):
        with connect(dialect) as connection:
            np.testing.assert_allclose(
                run_sql(connection, model.to_sql(dialect), later).prediction, expected, atol=1e-6
            )
