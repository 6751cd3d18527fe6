"""Additive models and the learned kernel are judged on rows that they never saw, against the truth or a constant."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import nbinom
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error

from osculate import AdditiveClassifier, AdditiveRegressor, KernelClassifier, KernelRegressor, LogisticRegression, load
from reference import rmse
from runtimes import run_onnx
from sizes import one_in

FRESH = 2000
TARGETS = ["amounts", "counts", "classes", "a rare class"]
QUIRKS = ["none", "copies", "groups", "heavy tails", "many levels"]


def estimator(kind, target):
    classifier, regressor, settings = {
        "additive": (AdditiveClassifier, AdditiveRegressor, {}),
        "kernel": (KernelClassifier, KernelRegressor, {"kernel": "auto"}),
    }[kind]
    if "class" in target:
        return classifier(n_jobs=1, **settings)
    return regressor(loss="poisson" if target == "counts" else "squared", n_jobs=1, **settings)


@pytest.mark.parametrize("seed", one_in(7, range(60)))
@pytest.mark.parametrize("kind", ["additive", "kernel"])
def test_no_small_table_makes_a_model_much_worse_than_the_constant(kind, seed):
    rng = np.random.default_rng(seed)
    target, quirk = TARGETS[seed % len(TARGETS)], QUIRKS[seed % len(QUIRKS)]
    rows, width = rng.choice([100, 160]), rng.choice([5, 20])
    unit = np.arange(rows + FRESH) // (4 if quirk == "groups" else 1)
    Z = rng.normal(size=(rows + FRESH, width))[unit] + rng.normal(size=(rows + FRESH, width)) / 20
    latent = rng.choice([0, 0.5]) * np.sin(2 * Z[:, 0]) + rng.normal(size=rows + FRESH)[unit]
    y = {"amounts": latent, "counts": rng.poisson(np.exp(0.7 * latent))}.get(target)
    y = latent > np.quantile(latent, 0.5 if target == "classes" else 0.9) if y is None else y
    X = pd.DataFrame(np.exp(2 * Z) if quirk == "heavy tails" else Z).add_prefix("x")
    if quirk == "many levels":
        X["shop"] = rng.integers(rows // 2, size=len(X)).astype(str)
    train = np.tile(np.arange(rows), 3 if quirk == "copies" else 1)

    model = estimator(kind, target).fit(X.iloc[train], y[train], groups=unit[train] if quirk == "groups" else None)
    found = model.predict_proba(X[rows:])[:, 1] if "class" in target else model.predict(X[rows:])
    loss = {"amounts": mean_squared_error, "counts": mean_poisson_deviance}.get(target, log_loss)
    assert model.report_.status == "converged"
    assert loss(y[rows:], found) < 1.15 * loss(y[rows:], np.full(FRESH, y[train].mean()))


def test_the_validation_score_of_a_learned_kernel_is_its_test_loss(rng):
    X = rng.normal(size=(300 + FRESH, 15))
    y = rng.normal(X[:, 0] / 2)
    model = estimator("kernel", "amounts").fit(X[:300], y[:300])
    assert model.path_.method == "cross-validation"
    assert model.path_.scores.min() == pytest.approx(mean_squared_error(y[300:], model.predict(X[300:])) / 2, rel=0.2)


@pytest.mark.parametrize("kind", ["additive", "kernel"])
def test_a_table_of_counts_gives_the_model_of_its_rows(rng, kind):
    rows = pd.DataFrame({"x": rng.integers(10, size=6000) * 1.0, "g": rng.choice(list("abcd"), 6000)})
    rows["y"] = rng.random(6000) < expit(np.cos(rows.x / 1.5) - 1)
    cells = rows.value_counts().reset_index()
    X = cells[["x", "g"]]
    found = estimator(kind, "classes").fit(X, cells.y, sample_weight=cells["count"]).predict_proba(X)[:, 1]
    assert rmse(found, expit(np.cos(X.x / 1.5) - 1)) < 0.03
    if kind == "additive":
        of_rows = estimator(kind, "classes").fit(rows[["x", "g"]], rows.y).predict_proba(X)[:, 1]
        np.testing.assert_allclose(found, of_rows, atol=0.005)


def test_copies_of_a_table_give_the_additive_model_of_the_table(rng):
    X = rng.normal(size=(120, 3))
    y = rng.normal(np.tanh(2 * X[:, 0]))
    once, thrice = (AdditiveRegressor().fit(np.tile(X, (n, 1)), np.tile(y, n)).predict(X) for n in (1, 3))
    np.testing.assert_allclose(thrice, once, atol=0.02)


def test_a_rule_among_rare_events_gets_no_certain_chances(rng):
    X = rng.normal(size=(1200 + FRESH, 6))
    y = ((X[:, 0] > 1.2) & (X[:, 1] > -0.7)) ^ (rng.random(len(X)) < 0.003)
    model = AdditiveClassifier().fit(X[:1200], y[:1200])
    assert log_loss(y[1200:], model.predict_proba(X[1200:])) < 0.07


def test_a_smooth_follows_a_narrow_peak_of_counts(rng):
    day = np.arange(100.0)
    mean = 2000 * np.exp(-(((day - 35) / 7) ** 2))
    found = AdditiveRegressor(loss="poisson").fit(day[:, None], rng.poisson(mean)).predict(day[:, None])
    assert np.sum((found - mean) ** 2 / (mean + 1)) < 40


@pytest.mark.parametrize("formula", [None, "s(x)"])
def test_far_values_leave_the_rest_of_a_smooth_alone(rng, formula):
    x = rng.uniform(size=400)
    truth = np.cos(7 * x)
    X = pd.DataFrame({"x": np.r_[-1e6, 1e9, x[2:]]})
    found = AdditiveRegressor(formula=formula).fit(X, rng.normal(truth, 0.2)).predict(X)
    assert rmse(found[2:], truth[2:]) < 0.06


@pytest.mark.parametrize("dated", [True, False])
def test_a_forecast_takes_the_recent_level_and_not_the_last_phase(rng, dated):
    hours = np.arange(24 * 12)
    X = pd.DataFrame({"t": pd.to_datetime(hours, unit="h") if dated else hours})
    cycle, step = 5 * np.cos(2 * np.pi * hours / 24), 20.0 * (hours > 60)
    for truth, level in [(cycle, cycle[200:] if dated else 0), (step, 20)]:
        # Training ends at the top of a cycle, which only a date can carry on.
        model = AdditiveRegressor().fit(X[:169], rng.normal(truth[:169], 0.3))
        np.testing.assert_allclose(model.predict(X[200:]), level, atol=1)


def test_a_negative_binomial_under_a_binding_constraint_has_its_likeliest_theta(rng):
    X = rng.normal(size=(1000, 1))
    y = rng.negative_binomial(3, 3 / (3 + np.exp(1 + 0.6 * X[:, 0])))
    model = AdditiveRegressor(loss="negative_binomial", monotone={0: "decreasing"}).fit(X, y)
    assert model.report_.status == "converged"
    np.testing.assert_allclose(model.predict(X), y.mean(), rtol=1e-3)
    best = minimize_scalar(lambda theta: -nbinom.logpmf(y, theta, theta / (theta + y.mean())).sum(), bounds=(0.1, 10))
    assert model.theta_ == pytest.approx(best.x, rel=1e-3)


def test_a_learned_kernel_borrows_a_rule_of_two_columns_from_its_additive_part(rng, tmp_path):
    X = pd.DataFrame(rng.uniform(size=(600 + FRESH, 5))).add_prefix("x").assign(g=rng.choice(list("ab"), 600 + FRESH))
    truth = 2.0 * (X.x0 > 0.6) * (X.g == "a") + 6 * (X.x1 - 0.5) * (X.x2 - 0.5) + 2 * (X.x3 > 0.5) * (X.x4 > 0.5)
    model = estimator("kernel", "amounts").fit(X[:600], rng.normal(truth[:600], 0.5))
    assert rmse(model.predict(X[600:]), truth[600:]) < 0.3

    model.save(tmp_path / "m.osc")
    assert b"surfaces.values" in (tmp_path / "m.osc").read_bytes()
    wide = X[:200].assign(x0=4 * X.x0 - 2, x1=5 * X.x1 - 2)
    np.testing.assert_array_equal(load(tmp_path / "m.osc").predict(wide), model.predict(wide))
    np.testing.assert_allclose(run_onnx(model.to_onnx(), wide).prediction, model.predict(wide), atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_a_learned_kernel_of_ordered_noise_falls_back_to_the_shares_of_the_classes(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40 + FRESH, 4)), rng.integers(3, size=40 + FRESH)
    model = KernelClassifier(kernel="auto", ordinal=True, alpha=1e-5, n_jobs=1).fit(X[:40], y[:40])
    assert log_loss(y[40:], model.predict_proba(X[40:])) < 1.25 * np.log(3)


@pytest.mark.parametrize("seed", range(3))
def test_a_sentinel_beside_few_values_is_not_thrown_far_from_the_other_centres(seed):
    rng = np.random.default_rng(seed)
    x = np.r_[1e8, rng.integers(4, size=59)]
    model = estimator("kernel", "amounts").fit(x[:, None], rng.normal(x % 4))
    assert np.abs(model.centers_).max() < 1e3


@pytest.mark.parametrize("kind", ["additive", "kernel"])
def test_quantiles_hold_on_skewed_and_on_contaminated_targets(rng, kind):
    X = rng.normal(size=(400 + FRESH, 2))
    skewed = np.exp(1.5 * X[:, 0] + rng.normal(size=len(X)))
    for quantile in (0.1, 0.9):
        model = estimator(kind, "amounts").set_params(loss="quantile", quantile=quantile).fit(X[:400], skewed[:400])
        assert np.mean(skewed[400:] <= model.predict(X[400:])) == pytest.approx(quantile, abs=0.06)
    wild = rng.normal(2 * X[:200, 0], 0.3) + 1e4 * (np.arange(200) % 25 == 0)
    assert rmse(model.set_params(quantile=0.5).fit(X[:200], wild).predict(X), 2 * X[:, 0]) < 0.3


def test_a_table_of_counts_with_rare_events_gives_the_model_of_its_rows(rng):
    X = pd.DataFrame({name: rng.integers(count, size=20_000) for name, count in {"a": 20, "b": 10, "c": 8}.items()})
    truth = expit(np.sin(X.a) - 4.5)
    cells = X.assign(y=rng.random(len(X)) < truth).value_counts().reset_index()
    model = AdditiveClassifier().fit(cells[list(X)], cells.y, cells["count"])
    assert rmse(model.predict_proba(X)[:, 1], truth) < 0.6 * truth.std()


def test_one_row_with_many_copies_does_not_flatten_the_rest(rng):
    X = rng.normal(size=(500, 2))
    truth, rows = np.sin(2 * X[:, 0]), np.r_[:500, [0] * 300]
    assert rmse(AdditiveRegressor().fit(X[rows], rng.normal(truth, 0.7)[rows]).predict(X), truth) < 0.35


def test_equal_weights_are_no_counts(rng):
    X = np.tile(rng.normal(size=(60, 3)), (2, 1))
    y = np.round(rng.normal(5 * X[:, 0], 10))
    plain, heavy = (AdditiveRegressor().fit(X, y, np.full(120, weight)).predict(X) for weight in (1, 100))
    np.testing.assert_allclose(heavy, plain, atol=1e-4)


def test_a_single_count_does_not_make_other_rows_impossible(rng):
    X = rng.normal(size=(200, 2))
    assert np.median(AdditiveRegressor(loss="poisson").fit(X, np.arange(200) == 0).predict(X)) > 5e-4


@pytest.mark.parametrize("ordinal", [True, False])
def test_a_plain_number_that_tells_every_class_is_shrunk(rng, ordinal):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "w"])
    with pytest.warns(UserWarning, match="'x' would grow"):
        model = AdditiveClassifier(formula="x + s(w)", ordinal=ordinal).fit(X, np.digitize(X.x, [-0.7, 0.7]))
    assert model.report_.status == "converged"


def test_many_unequal_classes_that_the_columns_nearly_separate():
    """Strengths that are read off a Newton step far from the optimum run away here, to four times the loss."""
    rng = np.random.default_rng(1)
    tail = np.arange(1, 11) ** -0.8
    shares = np.r_[0.45, 0.27, 0.28 * tail / tail.sum()]
    y = rng.choice(12, 9000, p=shares)
    X = 10 * np.eye(12)[y] * rng.gamma(4, 0.25, (9000, 1))
    X += 3 * rng.normal(size=(9000, 12)) * shares**0.3 - 0.3 * X[:, :2].sum(axis=1, keepdims=True) * rng.random(12)
    X -= X.mean(axis=1, keepdims=True)
    losses = [
        log_loss(y[6000:], model.fit(X[:6000], y[:6000]).predict_proba(X[6000:]))
        for model in (AdditiveClassifier(interactions=0), LogisticRegression())
    ]
    assert losses[0] < 1.15 * losses[1]
