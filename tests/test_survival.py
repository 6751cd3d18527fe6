"""Cox regression, against statsmodels and a plain twin of the partial likelihood."""

import json
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import osculate
from command import estimates, run, table
from osculate import AdditiveRegressor, GLMRegressor, KernelRegressor
from reference import efron
from runtimes import run_onnx

FORMULA = "Surv(days, died) ~ a + b + strata(ward)"


def patients(rng, count=300, effect=lambda rows: 0.7 * rows.a - 0.4 * rows.b):
    rows = pd.DataFrame(rng.normal(size=(count, 2)), columns=["a", "b"]).assign(ward=rng.choice(list("xyz"), count))
    days, lost = np.ceil(rng.exponential(20 * np.exp(-effect(rows)))), rng.integers(1, 60, count)
    return rows.assign(days=np.minimum(days, lost), died=days <= lost)


@pytest.fixture
def rows(rng):
    return patients(rng)


@pytest.mark.parametrize("is_stratified", [False, True])
def test_coefficients_and_errors_agree_with_statsmodels(rows, is_stratified):
    X, strata = rows[["a", "b"]], rows.ward if is_stratified else None
    theirs = PHReg(rows.days, X, rows.died * 1, strata=strata, ties="efron").fit(tol=1e-12)
    model = GLMRegressor(loss="cox").fit(X, rows.days, event=rows.died, strata=strata)
    summary = model.summary(X, rows.days)
    assert model.report_.certified and list(summary.names) == ["a", "b"]
    np.testing.assert_allclose(summary.estimate, theirs.params, rtol=1e-7)
    np.testing.assert_allclose(summary.std_error, theirs.bse, rtol=1e-7)
    assert summary.aic == pytest.approx(4 - 2 * theirs.llf)
    np.testing.assert_allclose(model.predict(X), np.exp((X - X.mean()) @ theirs.params), rtol=1e-6)


def test_robust_and_clustered_errors_are_those_of_the_infinitesimal_jackknife(rng):
    rows = patients(rng, 40)
    rows["days"] += rng.random(40) / 2
    X, cluster = rows[["a", "b"]], np.arange(40) // 4

    def coefficients(weights):
        return GLMRegressor(loss="cox").fit(X, rows.days, weights, event=rows.died).coef_

    pulls = np.array([(coefficients(1 + nudge) - coefficients(1 - nudge)) / 2e-4 for nudge in 1e-4 * np.eye(40)])
    model = GLMRegressor(loss="cox").fit(X, rows.days, event=rows.died)
    np.testing.assert_allclose(model.summary(X, rows.days, robust=True).covariance, pulls.T @ pulls, rtol=1e-5)
    pulls = pd.DataFrame(pulls).groupby(cluster).sum().to_numpy()
    np.testing.assert_allclose(model.summary(X, rows.days, cluster=cluster).covariance, pulls.T @ pulls, rtol=1e-5)


def test_weighted_ties_have_the_residuals_of_the_twin(rng):
    rows, weights = patients(rng, 80), rng.uniform(0.5, 3, 80)
    model = GLMRegressor(loss="cox", formula="Surv(days, died) ~ a + b").fit(rows, sample_weight=weights)
    value, slope, _ = efron(rows.days.to_numpy(), rows.died.to_numpy(), weights, np.log(model.predict(rows)))
    assert model.report_.objective == pytest.approx(value / weights.sum())
    assert np.abs(slope @ rows[["a", "b"]].to_numpy()).max() < 1e-9
    np.testing.assert_allclose(model.residuals(rows, kind="response"), -slope.astype(float) / weights, atol=1e-9)


def test_survival_curves_are_breslows_where_nothing_ties(rng, rows):
    rows["days"] += rng.random(len(rows)) / 2
    model = GLMRegressor(loss="cox", formula=FORMULA).fit(rows)
    rows["risk"], times = model.predict(rows), [0, 7, 30, 1000]
    for _, ward in rows.groupby("ward"):
        steps = {day: 1 / ward.risk[ward.days >= day].sum() for day in ward.days[ward.died]}
        hazards = [sum(step for day, step in steps.items() if day <= time) for time in times]
        found = model.predict_survival(ward[["a", "b", "ward"]], times)
        np.testing.assert_allclose(found, np.exp(-np.outer(ward.risk, hazards)), rtol=1e-9)


def test_concordance_counts_the_pairs_and_risk_groups_are_kaplan_meier(rows):
    model = GLMRegressor(loss="cox", formula="Surv(days, died) ~ a + b").fit(rows)
    risk, days, died = model.predict(rows), rows.days.to_numpy(), rows.died.to_numpy()
    outlasts = died[:, None] & ((days[:, None] < days) | ((days[:, None] == days) & ~died))
    assert model.score(rows) == pytest.approx((risk[:, None] > risk)[outlasts].mean())
    highest, curve = risk > np.quantile(risk, 0.75), model.evaluate(rows)["risk_groups"][-1]
    theirs = SurvfuncRight(days[highest], died[highest])
    np.testing.assert_allclose(curve["survival"][1 : 1 + len(theirs.surv_prob)], theirs.surv_prob, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [AdditiveRegressor(), KernelRegressor(n_centers=60), KernelRegressor(kernel="auto", n_centers=60)],
    ids=["additive", "kernel", "learned kernel"],
)
def test_other_models_find_a_curved_hazard_and_keep_it(rng, model, tmp_path):
    train, test = (patients(rng, 800, lambda rows: np.abs(rows.a) * 1.2) for _ in range(2))
    model.set_params(loss="cox").fit(train[["a", "b"]], train.days, event=train.died)
    assert np.corrcoef(np.log(model.predict(test)), np.abs(test.a))[0, 1] > 0.9
    chances = model.predict_survival(test, [10])[:, 0]
    assert np.abs(chances - np.exp(-np.exp(1.2 * np.abs(test.a)) / 2)).mean() < 0.05
    model.save(tmp_path / "m.osc")
    for copy in (osculate.load(tmp_path / "m.osc"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict_survival(test, [10])[:, 0], chances)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(8))
def test_no_small_table_makes_a_model_much_worse_than_none(seed):
    rng = np.random.default_rng(seed)
    rows = patients(rng, 2100, lambda rows: seed % 2 * np.sin(2 * rows.a))
    X = pd.DataFrame(rng.normal(size=(2100, 8)) * 10.0 ** np.arange(8)).add_prefix("x").assign(a=rows.a, ward=rows.ward)
    for model in (GLMRegressor(alpha="auto", standardize=True), AdditiveRegressor(), KernelRegressor(kernel="auto")):
        model.set_params(loss="cox", n_jobs=1).fit(X[:100], rows.days[:100], event=rows.died[:100])
        assert model.evaluate(X[100:], rows.days[100:], event=rows.died[100:])["explained_deviance"] > -0.03


def test_a_record_array_carries_the_events_through_cross_validation(rows):
    y = np.rec.fromarrays([rows.died, rows.days], names="event,time")
    assert cross_val_score(GLMRegressor(loss="cox"), rows[["a", "b"]], y, cv=3).min() > 0.6


def test_dask_gives_the_same_model(rows):
    parts, model = dd.from_pandas(rows, npartitions=3), GLMRegressor(loss="cox", formula=FORMULA)
    expected = model.fit(rows).summary(rows, robust=True), model.score(rows), model.predict_survival(rows, [9])
    found = model.fit(parts).summary(parts, robust=True), model.score(parts), model.predict_survival(parts, [9])
    np.testing.assert_allclose(found[0].to_frame(), expected[0].to_frame(), rtol=1e-7)
    assert found[1] == pytest.approx(expected[1]) and found[2] == pytest.approx(expected[2])


def test_the_command_line_agrees_and_draws_the_curves(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = GLMRegressor(loss="cox", formula=FORMULA).fit(rows)
    rows.to_csv("a.csv", index=False)
    rows[["a", "b", "ward"]].to_csv("new.csv", index=False)
    for flags in (["--formula", FORMULA], ["--target", "days", "--event", "died", "--strata", "ward"]):
        run("fit", "a.csv", *flags, "--alpha", 0, "-o", "m.osc", "--report", "r.html")
        assert list(estimates().values()) == pytest.approx(model.coef_)
        found = [float(row["survival_9"]) for row in table("predict", "m.osc", "new.csv", "--at", "9,20")]
        np.testing.assert_allclose(found, model.predict_survival(rows, 9)[:, 0], rtol=1e-9)
        judged = json.loads(run("evaluate", "m.osc", "a.csv", "--json").stdout)
        assert judged["concordance"] == pytest.approx(model.score(rows))
        assert "Kaplan-Meier" in Path("r.html").read_text()
        np.testing.assert_allclose(osculate.load("m.osc").predict(rows[["a", "b"]]), model.predict(rows), rtol=1e-7)
    assert "concordance" in run("fit", "a.csv", *flags, "--holdout", 0.3, "--cv", 3, "-o", "m.osc").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(days=rows.days - 2), "cannot be negative"),
        (lambda rows: rows.assign(died=False), "no event"),
        (lambda rows: rows.assign(died=np.arange(len(rows)) % 3), "both 0 and 2"),
        (lambda rows: rows.assign(died=rows.died.where(rows.a < 1)), "missing"),
    ],
)
def test_bad_times_and_events_are_named(rows, change, message):
    with pytest.raises(ValueError, match=message):
        GLMRegressor(loss="cox", formula=FORMULA).fit(change(rows))


def test_what_the_fit_was_given_is_needed_again(rows):
    X = rows[["a", "b"]]
    model = GLMRegressor(loss="cox").fit(X, rows.days, event=rows.died, strata=rows.ward)
    for call, message in [
        (lambda: model.score(X, rows.days, strata=rows.ward), "events"),
        (lambda: model.predict_survival(X, [1]), "strata"),
        (lambda: model.predict_survival(X, [1], strata=["new"] * len(X)), "stratum"),
        (lambda: GLMRegressor().fit(X, rows.days, event=rows.died), "cox"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_matched_pairs_are_held_out_whole(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = rng.normal(size=(500, 2))
    first = rng.random(500) < 1 / (1 + np.exp(2 * (x[:, 1] - x[:, 0])))
    pairs = pd.DataFrame({"x": x.ravel(), "case": np.c_[first, ~first].ravel(), "pair": np.arange(1000) // 2, "t": 1})
    pairs.to_csv("a.csv", index=False)
    flags = "--formula", "Surv(t, case) ~ x + strata(pair)", "--holdout", 0.2, "--cv", 10, "--json", "-o", "m.osc"
    found = json.loads(run("fit", "a.csv", *flags).stdout)
    assert found["test"]["rows"] % 2 == 0
    share = found["test"]["rows"] / len(pairs)
    pooled = share * found["test"]["concordance"] + (1 - share) * found["cv"]["metrics"]["concordance"]["mean"]
    assert pooled == pytest.approx(np.mean(first == (x[:, 0] > x[:, 1])), abs=0.01)


def test_durations_count_as_days_and_strata_are_no_input_of_an_export(rows):
    model = GLMRegressor(loss="cox", formula=FORMULA).fit(rows)
    expected = model.predict_survival(rows, [9])
    np.testing.assert_allclose(run_onnx(model.to_onnx(), rows[["a", "b"]])["prediction"], model.predict(rows))
    model.fit(rows.assign(days=pd.to_timedelta(rows.days, "D")))
    for times in ([9], [pd.Timedelta(days=9)], np.array([216], "timedelta64[h]")):
        np.testing.assert_allclose(model.predict_survival(rows, times), expected)


def test_strata_must_be_terms_and_the_same_in_an_anova(rows):
    with pytest.raises(ValueError, match="term of its own"):
        GLMRegressor(loss="cox", formula="Surv(days, died) ~ a * (b + strata(ward))").fit(rows)
    models = (GLMRegressor(loss="cox", formula=formula).fit(rows) for formula in ("Surv(days, died) ~ a", FORMULA))
    with pytest.raises(ValueError, match="strata"):
        osculate.anova(*models)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_learned_kernel_finds_effects_that_all_but_fix_the_order_of_events(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.random(400), "town": rng.choice(["a", "b"], 400)})
    days = 1 + 3 * X.x + (X.town == "b") + 0.2 * rng.random(400)
    linear, learned = (
        model.fit(X[:90], days[:90]).evaluate(X[90:], days[90:])["explained_deviance"]
        for model in (GLMRegressor(loss="cox"), KernelRegressor(loss="cox", kernel="auto"))
    )
    assert learned > 0.7 * linear > 0.3
