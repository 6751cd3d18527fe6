"""What a summary gives unasked: after a penalty, for overdispersed counts, with groups, and where it cannot know."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import command
import osculate
from osculate import AdditiveRegressor, GLMRegressor, LogisticRegression


def table(rng, rows=400):
    frame = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.random(rows), "g": rng.choice(list("abc"), rows)})
    return frame, (0.5 * frame.x + 0.5 * (frame.g == "b")).to_numpy()


def design(frame):
    return sm.add_constant(pd.get_dummies(frame, drop_first=True).astype(float))


@pytest.mark.parametrize("penalty", [{"C": 1e-3}, {"alpha": 0.05, "l1_ratio": 1}, {"alpha": "auto"}])
@pytest.mark.parametrize(("rows", "precision"), [(400, 1e-6), (150_000, 5e-3)])
def test_after_a_penalty_it_is_that_of_the_fit_with_none(rng, penalty, rows, precision):
    frame, score = table(rng, rows)
    y = rng.logistic(score) > 0
    frame["x"] /= 1000
    ours = LogisticRegression(**penalty).fit(frame, y).summary(frame, y)
    theirs = sm.Logit(y, design(frame)).fit(disp=0)
    np.testing.assert_allclose((ours.estimate - theirs.params) / theirs.bse, 0, atol=precision)
    np.testing.assert_allclose(ours.std_error, theirs.bse, rtol=precision)


def test_more_columns_than_rows_get_no_errors_but_a_reason(rng):
    X = rng.normal(size=(40, 60))
    y = rng.normal(X[:, 0])
    model = GLMRegressor(alpha=1.0, intervals=True).fit(X, y)
    summary = model.summary(X, y)
    assert np.isnan(summary.std_error).all() and "too few" in str(summary)
    with pytest.warns(UserWarning, match="too few"):
        assert np.isnan(model.predict_interval(X)).all()
    assert np.isfinite(model.predict_interval(X, 0.9, kind="prediction")).all()


@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
def test_overdispersion_is_allowed_for_by_one_rule(rng, kind):
    frame, score = table(rng)
    model = kind(loss="poisson", formula="x + z + g")
    y = rng.poisson(np.exp(score + 1) * rng.gamma(1, 1, 400))
    ours, classical = model.fit(frame, y).summary(frame, y), model.summary(frame, y, robust="classical")
    theirs = sm.GLM(y, design(frame), sm.families.Poisson()).fit()
    assert ours.errors == "overdispersed" and (ours.std_error > 1.5 * classical.std_error).all()
    np.testing.assert_allclose(classical.std_error, theirs.bse, rtol=1e-3)
    steady = rng.binomial(4, np.exp(score) / np.exp(score).max())
    assert model.fit(frame, steady).summary(frame, steady).errors == "classical"


@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
def test_it_knows_its_fit(rng, kind):
    frame, score = table(rng)
    weights, offset = rng.uniform(0.5, 2, 400), rng.normal(size=400)
    y = rng.normal(score + offset, weights**-0.5)
    model = kind(formula="x + z + g").fit(frame, y, weights, offset)
    theirs = sm.WLS(y - offset, design(frame), weights).fit()
    np.testing.assert_allclose(model.summary(frame, y).std_error, theirs.bse, rtol=1e-3)
    order = rng.permutation(400)
    shuffled = model.summary(frame.iloc[order], y[order], weights[order], offset[order])
    np.testing.assert_allclose(shuffled.std_error, theirs.bse, rtol=1e-3)
    saved = pickle.loads(pickle.dumps(model))
    for other in [
        (frame[:300], y[:300], weights[:300], offset[:300]),
        (frame.assign(x=2 * frame.x), y, weights, offset),
        (frame, y[order], weights, offset),
        (frame, y, None, offset),
    ]:
        with pytest.raises(ValueError, match="needs the data of the fit"):
            saved.summary(*other)


def test_clipped_rows_stay_out(rng):
    frame, score = table(rng)
    y = rng.normal(score)
    y[:3] = 1e6
    ours = GLMRegressor(clip="auto").fit(frame, y).summary(frame, y)
    np.testing.assert_allclose(ours.std_error, sm.OLS(y[3:], design(frame)[3:]).fit().bse, rtol=1e-6)


@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
def test_groups_are_clusters(rng, kind):
    frame, score = table(rng)
    groups = np.arange(400) // 10
    y = rng.normal(score + rng.normal(size=40)[groups])
    ours = kind(formula="x + z + g").fit(frame, y, groups=groups).summary(frame, y)
    theirs = sm.OLS(y, design(frame)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    np.testing.assert_allclose(ours.std_error, theirs.bse, rtol=1e-3)
    assert ours.df_residual == 39


@pytest.mark.parametrize("flags", [[], ["--additive"]])
def test_two_ways_of_clustering(rng, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    frame, score = table(rng, 1500)
    firm, year = rng.integers(40, size=1500), rng.integers(30, size=1500)
    y = rng.normal(score + rng.normal(size=40)[firm] + frame.x * rng.normal(size=30)[year])
    expected = np.sqrt(np.diag(cov_cluster_2groups(sm.OLS(y, design(frame)).fit(), firm, year)[0]))
    model = (AdditiveRegressor if flags else GLMRegressor)(formula="x + z + g").fit(frame, y)
    for cluster in [(firm, year), np.c_[firm, year], pd.DataFrame({"firm": firm, "year": year})]:
        summary = model.summary(frame, y, cluster=cluster)
        np.testing.assert_allclose(summary.std_error, expected, rtol=1e-3)
        assert summary.df_residual == 29
    frame.assign(y=y, firm=firm, year=year).to_csv("rows.csv", index=False)
    command.fit("rows.csv", "--formula", "x + z + g", "--cluster", "firm", "--cluster", "year", *flags)
    assert f"{expected[1]:.3f}"[:4] in command.run("inspect", "m.osc").stdout


@pytest.mark.parametrize("errors", ["HC2", "HC3"])
def test_a_row_of_leverage_one_costs_only_its_own_error(rng, errors):
    frame, score = table(rng)
    y = rng.normal(score)
    frame.loc[0, "g"] = "d"
    ours = GLMRegressor().fit(frame, y).summary(frame, y, robust=errors)
    theirs = sm.OLS(y[1:], design(frame[1:])).fit(cov_type=errors)
    np.testing.assert_allclose(ours.std_error, [*theirs.bse, np.nan], rtol=1e-6)
    assert "leverage 1" in str(ours)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [GLMRegressor(), GLMRegressor(alpha=1e-3), AdditiveRegressor(formula="x + z + g")], ids=str
)
@pytest.mark.parametrize("rows", [400, 150_000])
def test_a_level_with_no_events_costs_only_its_own_error(rng, model, rows):
    frame, score = table(rng, rows)
    y = rng.poisson(np.exp(score))
    frame.loc[:19, "g"], y[:20] = "d", 0
    ours = model.set_params(loss="poisson").fit(frame, y).summary(frame, y, robust="classical")
    theirs = sm.GLM(y[20:], design(frame[20:]), sm.families.Poisson()).fit()
    np.testing.assert_allclose(ours.std_error, [*theirs.bse, np.nan], rtol=0.02)
    assert "'g[d]' separate" in str(ours)


def test_a_quantile_at_a_tie_is_fitted_but_has_no_errors(rng):
    frame, _ = table(rng)
    y = np.where(rng.random(400) < 0.8, 0, rng.exponential(size=400))
    summary = GLMRegressor(loss="quantile", intervals=True).fit(frame, y).summary(frame, y)
    assert np.isnan(summary.std_error).all() and "tie" in str(summary)


def test_prediction_intervals_ignore_the_unit_of_the_weights(rng):
    frame, score = table(rng)
    y, weights = rng.normal(score), rng.uniform(0.5, 2, 400)
    for model in [GLMRegressor(intervals=True), AdditiveRegressor(), osculate.KernelRegressor(intervals=True)]:
        small, large = (
            model.fit(frame, y, unit * weights).predict_interval(frame, kind="prediction") for unit in (1e-3, 1e3)
        )
        np.testing.assert_allclose(small, large, atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "auto"])
def test_conformal_intervals_follow_the_noise(rng, tmp_path, kernel):
    X = rng.random((7000, 2))
    is_noisy = X[:, 1] > 0.5
    y = rng.normal(np.sin(4 * X[:, 0]), 0.1 + X[:, 1] ** 2)
    osculate.KernelRegressor(kernel=kernel, n_centers=100, intervals=True).fit(X[:2000], y[:2000]).save(tmp_path / "m")
    lower, upper = osculate.load(tmp_path / "m").predict_interval(X, kind="prediction").T
    is_covered = ((lower <= y) & (y <= upper))[2000:]
    for rows in (is_noisy[2000:], ~is_noisy[2000:]):
        assert 0.92 < is_covered[rows].mean() < 0.98


def covers(summary, truth, rows):
    return np.mean((summary.lower[rows] < truth) & (truth < summary.upper[rows]))


@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
def test_levels_that_are_also_the_groups_keep_their_variance(rng, kind):
    groups, covered = np.arange(600) // 15, []
    for _ in range(20):
        frame = pd.DataFrame({"x": rng.normal(size=600), "g": groups.astype(str)})
        y = rng.normal(frame.x)
        covered.append(covers(kind(formula="x + g").fit(frame, y, groups=groups).summary(frame, y), 0, slice(2, None)))
    assert 0.9 < np.mean(covered) < 0.99


@pytest.mark.parametrize("rows_a_level", [1, 2, 3])
def test_rare_levels_keep_their_variance_under_robust_errors(rng, rows_a_level):
    levels = np.minimum(np.arange(3000) // rows_a_level, 200)
    frame, y = pd.DataFrame({"g": (1000 - levels).astype(str)}), rng.normal(size=3000)
    assert covers(GLMRegressor(loss="logcosh").fit(frame, y).summary(frame, y), 0, slice(1, None)) > 0.8


@pytest.mark.parametrize("ties", ["groups", "sample_weight"])
@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
def test_the_test_of_many_levels_holds(rng, kind, ties):
    p_values = []
    for _ in range(60):
        frame, y = pd.DataFrame({"g": rng.integers(40, size=1000).astype(str)}), rng.normal(size=1000)
        given = {ties: np.arange(1000) // 20 if ties == "groups" else rng.exponential(size=1000)}
        p_values.append(kind(formula="g").fit(frame, y, **given).summary(frame, y).tests.p_value[0])
    assert np.mean(np.less(p_values, 0.05)) < 0.12 and np.min(p_values) < 0.3


@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
@pytest.mark.parametrize("persistence", [0, 0.9])
def test_times_make_clusters_of_neighbours(rng, kind, persistence):
    x, noise = lfilter([1], [1, -persistence], rng.normal(size=(2, 3000)))
    frame = pd.DataFrame({"x": x})
    summary = kind(formula="x").fit(frame, x + noise, times=np.arange(3000)).summary(frame, x + noise)
    exact = np.sqrt((1 + persistence**2) / (1 - persistence**2) / 3000)
    assert summary.std_error[1] == pytest.approx(exact, rel=0.35)


@pytest.mark.parametrize("kind", [GLMRegressor, AdditiveRegressor])
def test_rows_in_another_order_need_their_groups_again(rng, kind):
    frame, score = table(rng)
    groups, order = np.arange(400) // 10, rng.permutation(400)
    y = rng.normal(score + rng.normal(size=40)[groups])
    model = kind(formula="x + g").fit(frame, y, groups=groups)
    with pytest.raises(ValueError, match="give them again"):
        model.summary(frame.iloc[order], y[order], robust="classical" if kind is AdditiveRegressor else False)
    again = pickle.loads(pickle.dumps(model)).summary(frame.iloc[order], y[order], groups=groups[order])
    np.testing.assert_allclose(again.std_error, model.summary(frame, y).std_error, rtol=1e-6)


@pytest.mark.parametrize("rows", [5000, 60_000])
def test_every_level_with_no_events_is_found_after_a_penalty(rng, rows):
    frame = pd.DataFrame({"g": pd.Categorical(1000 + rng.zipf(1.5, rows).clip(max=200))})
    y = pd.Series(rng.random(rows) < 0.05)
    shares = y.groupby(frame.g).mean().to_numpy()
    summary = LogisticRegression().fit(frame, y).summary(frame, y)
    np.testing.assert_array_equal(np.isnan(summary.std_error), (shares == 0) | (shares == 1))
