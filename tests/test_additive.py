"""Additive models, on simulated data whose truth is known."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn.base import clone

import command
import osculate
from osculate import AdditiveClassifier, AdditiveRegressor
from reference import rmse

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def simulate(rng, n=3000):
    X = pd.DataFrame(rng.uniform(size=(n, 3)), columns=["wave", "bowl", "noise"]).assign(g=rng.choice(list("abcd"), n))
    return X, np.sin(6 * X.wave) + 4 * (X.bowl - 0.5) ** 2 + 0.5 * (X.g == "b")


def edf(model):
    return dict(zip(model.terms_.name, model.terms_.edf, strict=True))


DRAWS = {
    "squared": lambda rng, score: rng.normal(score, 0.5),
    "logcosh": lambda rng, score: score + 0.3 * rng.standard_t(2, len(score)),
    "poisson": lambda rng, score: rng.poisson(np.exp(score)),
    "gamma": lambda rng, score: rng.gamma(4, np.exp(score) / 4),
    "tweedie": lambda rng, score: rng.gamma(rng.poisson(4 * np.exp(score / 2)), np.exp(score / 2) / 4),
}


@pytest.mark.parametrize("loss", DRAWS)
def test_each_loss_finds_the_curves(rng, loss):
    X, score = simulate(rng)
    model = AdditiveRegressor(loss=loss).fit(X, DRAWS[loss](rng, score))
    found = model.predict(X) if loss in ("squared", "logcosh") else np.log(model.predict(X))
    assert model.report_.status == "converged" and model.report_.certified
    assert rmse(found, score) < 0.09 and edf(model)["wave"] > 4 > edf(model)["noise"]


def test_classes(rng):
    X, score = simulate(rng, 6000)
    binary = AdditiveClassifier().fit(X, rng.random(len(X)) < expit(score))
    assert binary.report_.certified and rmse(binary.predict_proba(X)[:, 1], expit(score)) < 0.035
    chances = softmax(np.c_[score, 0 * score, 2 * X.bowl - 1], axis=1)
    labels = np.array(list("xyz"))[(rng.random((len(X), 1)) > chances.cumsum(axis=1)).sum(axis=1)]
    model = AdditiveClassifier().fit(X, labels)
    assert model.report_.certified and rmse(model.predict_proba(X), chances) < 0.035
    parts = model.predict_terms(X)
    np.testing.assert_allclose(parts.sum(axis=1) + model.baseline_, model.decision_function(X), atol=1e-10)
    np.testing.assert_allclose(parts.mean(axis=0), 0, atol=1e-10)


def test_useless_terms_shrink_to_nothing(rng):
    X = rng.normal(size=(2000, 21))
    model = AdditiveRegressor().fit(X, X[:, 0] + rng.normal(size=2000))
    useless = model.terms_[1:]
    assert np.median(useless.edf) < 0.05 and rmse(model.predict(X), X[:, 0]) < 0.15


def test_plain_terms_are_not_penalised(rng):
    X, score = simulate(rng, 500)
    y, offset = rng.poisson(np.exp(score)), rng.normal(size=500) / 10
    model = AdditiveRegressor(loss="poisson", formula="wave + g", tol=1e-13).fit(X, y, offset=offset)
    design = np.column_stack([np.ones(500), X.wave, *(X.g == level for level in "bcd")])
    peer = sm.GLM(y, design, sm.families.Poisson(), offset=offset).fit()
    np.testing.assert_allclose(model.predict(X, offset), peer.fittedvalues, rtol=1e-6)


def test_the_gap_bounds_the_distance_to_a_tighter_fit(rng):
    X, score = simulate(rng)
    y = rng.random(len(X)) < expit(3 * score)
    loose, tight = (AdditiveClassifier(tol=tol).fit(X, y).report_ for tol in (1e-3, 1e-13))
    assert loose.certified and -1e-14 <= loose.objective - tight.objective <= loose.gap


def test_a_pair_that_pays_is_found(rng):
    X, score = simulate(rng)
    score = score + 6 * (X.wave - 0.5) * (X.bowl - 0.5)
    y = rng.normal(score, 0.3)
    model = AdditiveRegressor().fit(X, y)
    pairs = model.terms_[4:]
    assert pairs.name[pairs.importance.argmax()] == "wave:bowl" and rmse(model.predict(X), score) < 0.06
    assert len(AdditiveRegressor(interactions=0).fit(X, y).terms_) == 4
    assert len(AdditiveRegressor(formula="s(wave) + s(bowl)").fit(X, y).terms_) == 2
    assert AdditiveRegressor(formula="s(wave) + s(bowl)", interactions=1).fit(X, y).terms_.name[2] == "wave:bowl"


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("s(wave, k=12, bs='cr') + s(g, bs='re')", lambda t: np.sin(6 * t.wave) + (t.g == "a")),
        ("g + s(wave, by=g)", lambda t: np.sin(6 * t.wave) * (t.g == "a") + t.wave * (t.g == "c")),
        ("s(wave, by=bowl)", lambda t: np.sin(6 * t.wave) * t.bowl),
        ("te(wave, bowl)", lambda t: np.sin(4 * t.wave + 2 * t.bowl)),
        ("s(wave, bowl)", lambda t: np.exp(-8 * (t.wave - 0.5) ** 2 - 8 * (t.bowl - 0.4) ** 2)),
        ("s(wave) + s(bowl) + ti(wave, bowl, k=6)", lambda t: np.sin(4 * t.wave + 2 * t.bowl)),
        ("s(log(wave))", lambda t: np.log(t.wave)),
    ],
)
def test_each_kind_of_smooth(rng, formula, truth):
    X, _ = simulate(rng)
    model = AdditiveRegressor(formula=formula).fit(X, rng.normal(truth(X), 0.2))
    assert model.report_.certified and rmse(model.predict(X), truth(X)) < 0.035


def test_a_cyclic_smooth_repeats_and_others_stay_level_beyond_their_data(rng):
    X = pd.DataFrame({"hour": rng.uniform(0, 24, 1000), "x": rng.uniform(size=1000)})
    y = rng.normal(np.cos(X.hour * np.pi / 12) + X.x, 0.1)
    model = AdditiveRegressor(formula="s(hour, bs='cc', period=24) + s(x)").fit(X, y)
    np.testing.assert_allclose(model.predict(X.assign(hour=X.hour - 48)), model.predict(X), atol=1e-9)
    np.testing.assert_array_equal(model.predict(X.assign(x=1e300)), model.predict(X.assign(x=X.x.max())))


def test_missing_cells_have_an_effect_of_their_own(rng):
    X, score = simulate(rng)
    absent = rng.random(len(X)) < 0.2
    score = np.where(absent, score - np.sin(6 * X.wave) + 3, score)
    X = X.assign(wave=X.wave.mask(absent))
    assert rmse(AdditiveRegressor().fit(X, rng.normal(score, 0.3)).predict(X), score) < 0.06
    with pytest.raises(ValueError, match="wave"):
        AdditiveRegressor(missing="error").fit(X, score)


def test_exposure_is_an_offset_and_rows_of_no_weight_are_absent(rng):
    X, score = simulate(rng)
    years = rng.uniform(0.1, 2, len(X))
    y = rng.poisson(years * np.exp(score))
    model = AdditiveRegressor(loss="poisson", exposure_column="years").fit(X.assign(years=years), y)
    assert rmse(np.log(model.predict(X.assign(years=years)) / years), score) < 0.09
    kept = np.arange(len(X)) < 2000
    weighted = AdditiveRegressor(interactions=0).fit(X, np.where(kept, score, 1e6) + y / 10, kept.astype(float))
    alone = AdditiveRegressor(interactions=0).fit(X[kept], (score + y / 10)[kept])
    np.testing.assert_allclose(weighted.predict(X), alone.predict(X), atol=1e-3)


@pytest.mark.parametrize("formula", [None, "s(wave) + s(bowl) + ti(wave, bowl)", "te(wave, bowl) + s(wave, by=g)"])
def test_monotone_terms_hold_everywhere(rng, formula):
    X, _ = simulate(rng)
    score = 2 * X.wave + np.sin(12 * X.wave) / 2 + 4 * (X.wave - 0.3) * (X.bowl - 0.5) - X.bowl
    ways = {"wave": "increasing", "bowl": "decreasing"}
    model = AdditiveRegressor(formula=formula, monotone=ways).fit(X, rng.normal(score, 0.3))
    assert model.report_.status == "converged" and model.score(X, score) > 0.6
    rows = X.loc[np.repeat(X.index[:30], 400)]
    for column, sign in (("wave", 1), ("bowl", -1)):
        along = model.predict(rows.assign(**{column: np.tile(np.linspace(-0.1, 1.1, 400), 30)})).reshape(30, 400)
        assert (sign * np.diff(along)).min() > -1e-13


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"wvae": "increasing"}}, "'wave'"),
        ({"monotone": {"wave": "up"}}, "increasing"),
        ({"monotone": {"wave": "increasing"}, "formula": "s(wave) + wave:g"}, "the only one that reads it"),
        ({"interactions": "all"}, "interactions"),
        ({"formula": "s(wave, bs='zz')"}, "no basis"),
    ],
)
def test_bad_settings_are_named(rng, settings, message):
    with pytest.raises(ValueError, match=message):
        AdditiveRegressor(**settings).fit(*simulate(rng, 100))


def test_a_softmax_cannot_be_monotone(rng):
    with pytest.raises(ValueError, match="softmax"):
        AdditiveClassifier(monotone={0: "increasing"}).fit(rng.normal(size=(90, 2)), np.arange(90) % 3)


def test_awkward_tables_get_a_sound_answer(rng):
    X, score = simulate(rng, 400)
    X = X.assign(constant=1.0, copy=X.wave, name=[f"row {row}" for row in range(400)], huge=1e200 * X.noise)
    assert rmse(AdditiveRegressor().fit(X, rng.normal(score, 0.2)).predict(X), score) < 0.1
    assert rmse(AdditiveRegressor().fit(X, score).predict(X), score) < 1e-2
    np.testing.assert_allclose(AdditiveRegressor().fit(X, np.full(400, 7.0)).predict(X), 7)
    for unit in (1e-100, 1e100):
        assert AdditiveRegressor().fit(X, unit * score).score(X, unit * score) > 0.999
    assert np.isfinite(AdditiveRegressor().fit(X[:3], score[:3]).predict(X[:3])).all()
    assert AdditiveClassifier().fit(X, X.wave > 0.5).score(X, X.wave > 0.5) > 0.99


def test_a_plain_term_that_separates_is_named_and_shrunk(rng):
    X, _ = simulate(rng, 400)
    model = AdditiveClassifier(formula="g + s(wave)").fit(X, (X.g == "b") | (rng.random(400) < 0.3))
    assert model.report_.status == "converged" and "of 'g' would grow" in str(model.report_)
    chances = model.predict_proba(X)[:, 1]
    # By Laplace's rule of succession, 100 events in 100 leave a chance of about 0.99.
    assert 0.95 < chances[X.g == "b"].mean() < 0.9995 and chances[X.g != "b"].mean() == pytest.approx(0.3, abs=0.06)


def test_the_plot_has_a_panel_for_each_term(rng):
    import matplotlib

    matplotlib.use("agg")
    X, score = simulate(rng)
    model = AdditiveRegressor(formula="s(wave) + g + bowl + ti(wave, bowl)").fit(X, rng.normal(score, 0.3))
    figure = model.plot(list(model.term_names_))
    figure.canvas.draw()
    assert set(model.term_names_) <= {axes.get_title() for axes in figure.axes}
    (curve,) = model.plot("s(wave)").axes[0].get_lines()[:1]
    truth = np.sin(6 * curve.get_xdata()) - np.sin(6 * X.wave).mean()
    assert rmse(curve.get_ydata(), truth) < 0.06


def test_the_command_python_and_the_disk_agree(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, score = simulate(rng)
    X.assign(y=(y := rng.normal(score + X.wave * X.bowl, 0.3))).to_csv("t.csv", index=False)
    command.fit("t.csv", "--additive", "--monotone", "noise=increasing", "--interactions", 2, "--report", "r.html")
    loaded = osculate.load("m.osc")
    assert loaded.get_params()["monotone"] == {"noise": "increasing"} and loaded.interactions == 2
    np.testing.assert_allclose(loaded.predict(X), command.predict("t.csv"), rtol=1e-12)
    np.testing.assert_allclose(clone(loaded).fit(X, y).predict(X), loaded.predict(X), atol=1e-3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict_terms(X), loaded.predict_terms(X))
    assert [term["name"] for term in command.table("inspect", "m.osc", "--csv")] == list(loaded.term_names_)
    assert json.loads(command.run("inspect", "m.osc", "--json").stdout)["terms"][0]["edf"] == loaded.terms_.edf[0]
    assert len(command.run("inspect", "m.osc").stdout.splitlines()) < 40
    assert "each term" in command.fit("t.csv", "--additive", "--alpha", 1, status=2)
    assert "without --additive" in command.fit("t.csv", "--interactions", 1, status=2)
