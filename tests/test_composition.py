"""Features that work with every kind of model give what they give alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import osculate
from osculate import AdditiveRegressor, GLMRegressor, KernelRegressor, NeuronRegressor


@pytest.fixture
def X(rng):
    frame = pd.DataFrame({"a": rng.uniform(0.5, 4, 600), "b": rng.normal(size=600)})
    return frame.assign(g=rng.choice(list("uvw"), 600), h=rng.choice(list("pq"), 600))


@pytest.mark.parametrize("model", [KernelRegressor(n_centers=30, alpha=1e-4, tol=1e-8), NeuronRegressor()])
def test_a_formula_gives_the_model_of_its_columns(rng, X, model):
    y = 3 + np.log(X.a) + X.a * X.b / 4 + rng.normal(size=600) / 10
    # Centres are drawn by the bits of the rows, and a square root has the same ones in every library.
    by_hand = pd.DataFrame({"root": np.sqrt(X.a), "product": X.a * X.b})
    written = clone(model).set_params(formula="y ~ sqrt(a) + a:b").fit(X.assign(y=y))
    np.testing.assert_allclose(written.predict(X), clone(model).fit(by_hand, y).predict(by_hand), atol=1e-5)


def test_crosses_references_and_hashing_are_saved_and_match_indicators(rng, X, tmp_path):
    y = (X.g == "u") * (X.h == "p") + rng.normal(size=600) / 10
    indicators = pd.get_dummies(X[["g", "h"]].assign(both=X.g + X.h), dtype=float)
    expected = Ridge(alpha=6).fit(indicators, y).predict(indicators)
    for bits in (None, 16):
        GLMRegressor(alpha=0.01, crosses=[("g", "h")], hash_bits=bits).fit(X[["g", "h"]], y).save(tmp_path / "m.osc")
        loaded = osculate.load(tmp_path / "m.osc")
        assert (loaded.crosses, loaded.hash_bits) == ([("g", "h")], bits)
        np.testing.assert_allclose(loaded.predict(X), expected, atol=1e-4)
    model, means = GLMRegressor(reference={"g": "v"}).fit(X[["g"]], y), y.groupby(X.g).mean()
    assert dict(zip(model.coef_names_, model.coef_, strict=True)) == pytest.approx(
        {"g[u]": means.u - means.v, "g[w]": means.w - means.v}
    )


@pytest.mark.parametrize("bad", [{"crosses": ("g", "h")}, {"crosses": "g:h"}, {"reference": "v"}, {"hash_bits": 0.5}])
def test_their_mistakes_are_named(X, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        GLMRegressor(**bad).fit(X, X.a)


@pytest.mark.parametrize("solver", ["newton-path", "nesterov"])
def test_an_additive_model_has_one_optimum_whatever_the_solver(rng, X, solver):
    y = rng.poisson(np.exp(np.sin(X.a)))
    model = AdditiveRegressor(loss="poisson", formula="s(a, k=6) + g")
    other = clone(model).set_params(solver=solver, max_iter=5000, tol=1e-7).fit(X, y)
    assert other.report_.objective == pytest.approx(model.fit(X, y).report_.objective, abs=1e-7)


@pytest.mark.parametrize(
    "model", [AdditiveRegressor(), AdditiveRegressor(clip="auto", interactions=0), GLMRegressor(clip="auto")]
)
def test_each_of_several_targets_is_fitted_as_it_would_be_alone(rng, X, model, tmp_path):
    y = pd.DataFrame({"one": np.sin(X.a) + X.a * X.b, "two": X.b + (X.g == "u")}) + rng.normal(size=(600, 2)) / 10
    if model.clip:
        y.loc[7, "one"], y.loc[90, "two"] = 1e6, -1e6
    model.fit(X, y).save(tmp_path / "m.osc")
    alone = np.column_stack([clone(model).fit(X, y[name]).predict(X) for name in y])
    # A row that only one target loses still has a say in where the knots are.
    tolerance = 0.03 if model.clip and isinstance(model, AdditiveRegressor) else 1e-5
    np.testing.assert_allclose(osculate.load(tmp_path / "m.osc").predict(X), alone, atol=tolerance)
    assert not model.clip or model.diagnostics_.clipped_rows.tolist() == [7, 90]


@pytest.mark.parametrize("activation", ["relu", "learned"])
def test_the_intervals_of_a_neuron_cover_new_rows(rng, activation):
    X = rng.normal(size=(8000, 3))
    y = np.maximum(X @ [1, 2, 0], 0) + rng.laplace(size=8000) / 5
    model = NeuronRegressor(activation=activation, intervals=True).fit(X[:2000], y[:2000])
    lower, upper = model.predict_interval(X[2000:], 0.9, "prediction").T
    assert np.mean((lower < y[2000:]) & (y[2000:] < upper)) == pytest.approx(0.9, abs=0.02)
    # The middle 90% of the noise has this width.
    assert np.median(upper - lower) == pytest.approx(2 * np.log(10) / 5, rel=0.1)


def test_a_pickle_that_lacks_later_parameters_gets_their_defaults(X):
    model = GLMRegressor().fit(X, X.a + X.b)
    for name in ("crosses", "link", "reference", "clip"):
        delattr(model, name)
    assert pickle.loads(pickle.dumps(model)).get_params() == GLMRegressor().get_params()


def test_a_plot_names_each_of_several_targets(rng, X):
    y = pd.DataFrame({"one": np.sin(X.a), "two": X.a}) + rng.normal(size=(600, 2)) / 10
    figure = AdditiveRegressor(interactions=0).fit(X, y).plot("a")
    assert [panel.get_title() for panel in figure.axes] == ["a, for one", "a, for two"]
    # Such a model has no intervals.
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["fitted"]
    maps = AdditiveRegressor(formula="te(a, b)").fit(X, y).plot()
    assert [panel.get_title() for panel in maps.axes] == ["te(a, b), for one", "te(a, b), for two"]


@pytest.mark.parametrize("crosses", [[("g", "g")], [("g", "h"), ("h", "g")]])
def test_a_repeated_cross_is_refused(X, crosses):
    with pytest.raises(ValueError, match="crosses repeats"):
        GLMRegressor(crosses=crosses).fit(X, X.a)
