"""The kernel that is learned from a raw table, on simulated data whose truth is known."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge

import command
import osculate
from osculate import AdditiveRegressor, KernelClassifier, KernelRegressor
from reference import rmse
from sizes import one_in

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def regressor(**settings):
    return KernelRegressor(kernel="auto", missing="fill", **settings)


def simulate(rng, n=500):
    """A skewed number, a missing cell in five, a category, and two columns of noise."""
    a, b, g = rng.normal(size=n), rng.uniform(-1, 1, n), rng.choice(list("xyz"), n)
    absent = rng.random(n) < 0.2
    X = pd.DataFrame({"skewed": np.exp(2 * a), "b": np.where(absent, np.nan, b), "g": g})
    X = X.assign(noise=rng.normal(size=n), more=rng.exponential(size=n))
    return X, np.tanh(a) * np.where(absent, 1, 2 * b) + 0.5 * (g == "x")


def test_it_learns_what_one_width_cannot(rng):
    (X, score), (new, truth) = simulate(rng), simulate(rng)
    y = rng.normal(score, 0.1)
    model = regressor(tol=1e-9).fit(X, y)
    assert model.report_.certified and model.report_.gap < 1e-9
    assert rmse(model.predict(new), truth) < min(
        0.1, rmse(KernelRegressor(missing="fill").fit(X, y).predict(new), truth) / 3
    )
    shares = dict(zip(X, model.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1) and shares["noise"] + shares["more"] < 0.01 < shares["g"]
    assert not hasattr(KernelRegressor().fit(X[["noise"]], y), "feature_importances_")
    np.testing.assert_array_equal(regressor(tol=1e-9).fit(X, y).predict(new), model.predict(new))


DRAWS = {
    "logcosh": lambda rng, score: score + 0.1 * rng.standard_cauchy(len(score)),
    "quantile": lambda rng, score: score + 0.1 * rng.standard_cauchy(len(score)),
    "poisson": lambda rng, score: rng.poisson(np.exp(score + 3)),
    "negative_binomial": lambda rng, score: rng.negative_binomial(30, 30 / (30 + np.exp(score + 3))),
    "gamma": lambda rng, score: rng.gamma(25, np.exp(score + 3) / 25),
    "tweedie": lambda rng, score: rng.gamma(rng.poisson(50 * np.exp(score / 2)), np.exp(3 + score / 2) / 50),
    "binomial": lambda rng, score: rng.binomial(100, expit(score)) / 100,
}


@pytest.mark.parametrize("loss", one_in(2, DRAWS))
def test_each_loss(rng, loss):
    (X, score), (new, truth) = simulate(rng, 240), simulate(rng)
    weights = np.full(240, 100.0) if loss == "binomial" else None
    found = regressor(loss=loss).fit(X, DRAWS[loss](rng, score), weights).predict(new)
    if loss not in ("logcosh", "quantile"):
        found = np.log(found / (1 - found)) if loss == "binomial" else np.log(found) - 3
    assert rmse(found, truth) < 0.4 * truth.std()


@pytest.mark.parametrize("kind", ["binary", "softmax", "ordinal"])
def test_classes(rng, kind):
    def chances(X, score):
        if kind == "ordinal":
            return np.diff(expit(np.array([-np.inf, -1, 1, np.inf]) - 3 * score.reshape(-1, 1)))
        return softmax(np.c_[3 * score, 0 * score, 3.0 * (X.g == "z") - 1][:, : 2 if kind == "binary" else 3], axis=1)

    (X, score), (new, truth) = simulate(rng, 700), simulate(rng)
    labels = (rng.random((700, 1)) > chances(X, score).cumsum(axis=1)).sum(axis=1)
    model = KernelClassifier(kernel="auto", missing="fill", ordinal=kind == "ordinal").fit(X, labels)
    expected = chances(new, truth)
    assert rmse(model.predict_proba(new), expected) < 0.45 * rmse(expected.mean(axis=0), expected)


def test_a_trend_goes_on_beyond_the_data_and_a_plateau_does_not(rng):
    X = rng.uniform(size=(300, 3))
    model = regressor().fit(X, rng.normal(4 * X[:, 0] + np.tanh(20 * X[:, 1] - 5) + X[:, 2], 0.05))
    far = model.predict([[0.5, 0.5, 0.5], [1.6, 0.5, 0.5], [-0.6, 0.5, 0.5], [0.5, 10, 0.5], [1e300, 0.5, 0.5]])
    # It stops after about the range of its column, here at 2.
    np.testing.assert_allclose(far[1:] - far[0], [4.4, -4.4, 0, 6], atol=0.6)


def test_it_keeps_up_with_an_additive_model_on_a_category_of_many_levels(rng):
    effects, levels = rng.normal(size=150), rng.integers(150, size=1400)
    X = pd.DataFrame({"g": levels.astype(str), "x": rng.uniform(size=1400)})
    truth = effects[levels] + (X.x > 0.5)
    y = rng.normal(truth, 0.7)
    errors = [
        rmse(model.fit(X[:900], y[:900]).predict(X[900:]), truth[900:]) for model in (regressor(), AdditiveRegressor())
    ]
    assert errors[0] < 1.15 * errors[1]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_hard_tables_get_a_sound_answer(rng):
    X = rng.normal(size=(400, 120))
    assert (
        rmse(regressor().fit(X[:200], rng.normal(np.abs(X[:200, 7]), 0.1)).predict(X[200:]), np.abs(X[200:, 7])) < 0.15
    )
    assert rmse(regressor().fit(X[:30, :4], rng.normal(X[:30, 0], 0.1)).predict(X[:, :4]), X[:, 0]) < 0.3
    np.testing.assert_allclose(regressor().fit(X[:60, :3], np.full(60, 7.0)).predict(X[:, :3]), 7)
    np.testing.assert_allclose(regressor().fit(np.ones((60, 2)), X[:60, 0]).predict(X[:, :2]), X[:60, 0].mean(), 1e-6)
    named = pd.DataFrame({"x": X[:, 0], "name": [f"row {row}" for row in range(400)], "number": np.arange(400)})
    model = regressor().fit(named[:200], rng.normal(np.sin(X[:200, 0]), 0.1))
    assert rmse(model.predict(named[200:]), np.sin(X[200:, 0])) < 0.08 and model.feature_importances_[1] == 0
    for rows in (1, 2, 3):
        assert np.isfinite(regressor().fit(X[:rows, :2], X[:rows, 2]).predict(X[:, :2])).all()
    for unit in (1e-100, 1e100):
        assert regressor().fit(X[:80, :2] * unit, X[:80, 0] * unit).score(X[:80, :2] * unit, X[:80, 0] * unit) > 0.99


def test_settings_that_it_would_ignore_are_refused(rng):
    X, y = simulate(rng, 50)
    for name, value in {"gamma": 1.0, "solver": "saga", "standardize": False, "centers": X[:5]}.items():
        with pytest.raises(ValueError, match=f"{name} cannot be set"):
            regressor(**{name: value}).fit(X, y)
    with pytest.raises(ValueError, match="one target"):
        regressor().fit(X, np.c_[y, y])


def test_the_command_python_and_the_disk_agree(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = simulate(rng, 200)
    X.assign(y=y).to_csv("t.csv", index=False)
    assert "learning the metric" in command.fit("t.csv", "--kernel", "auto", "--report", "r.html", "--verbose")
    loaded = osculate.load("m.osc")
    np.testing.assert_allclose(loaded.predict(X), command.predict("t.csv"), rtol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict(X), loaded.predict(X))
    columns = json.loads(command.run("inspect", "m.osc", "--json").stdout)["feature_importances"]
    assert [column["importance"] for column in columns] == list(loaded.feature_importances_)
    assert "importance" in command.run("inspect", "m.osc").stdout
    assert "Importance of the columns" in Path("r.html").read_text(encoding="utf-8")
    assert clone(loaded).set_params(verbose=1).fit(X, y).score(X, y) > 0.99
    assert "learning the metric" in capsys.readouterr().err


@pytest.mark.parametrize(("kernel", "power"), [("rbf", 0.5), ("laplacian", 1)])
def test_a_gamma_for_each_column_rescales_it(rng, kernel, power, tmp_path):
    frame = pd.DataFrame({"g": rng.choice(list("pq"), 80), "a": rng.normal(size=80), "b": rng.normal(size=80)})
    y, gammas = rng.normal(size=80), np.array([0.3, 2, 0.05])
    settings = {"kernel": kernel, "alpha": 0.01, "standardize": False, "fit_intercept": False, "tol": 1e-13}
    model = KernelRegressor(gamma=gammas, centers="uniform", **settings).fit(frame, y)
    scaled = np.c_[frame.g == "p", frame.g == "q", frame.a, frame.b] * gammas[[0, 0, 1, 2]] ** power
    expected = KernelRidge(kernel=kernel, gamma=1, alpha=0.8).fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-5)
    model.save(tmp_path / "m.osc")
    np.testing.assert_array_equal(osculate.load(tmp_path / "m.osc").gamma_, gammas)
    with pytest.raises(ValueError, match="2 values, but there are 3"):
        KernelRegressor(gamma=[1, 2]).fit(frame, y)
