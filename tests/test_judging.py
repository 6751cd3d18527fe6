"""Lift, Gini, cuts, segments and comparisons, against scikit-learn and naive twins."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import osculate


@pytest.fixture
def policies(rng):
    X = pd.DataFrame({"age": rng.normal(size=2000), "region": rng.choice(list("abc"), 2000)})
    X["years"] = rng.uniform(0.05, 2, 2000)
    return X, rng.poisson(X.years * np.exp(0.5 * X.age + (X.region == "b")))


def poisson(X, y):
    return osculate.GLMRegressor(loss="poisson", exposure_column="years").fit(X, y)


def lorenz_gini(rate, amount, exposure):
    pooled = pd.DataFrame({"amount": amount, "exposure": exposure}).groupby(np.round(rate, 12)).sum()
    shares = (pooled.cumsum() / pooled.sum()).to_numpy()
    return 1 - 2 * metrics.auc(np.r_[0, shares[:, 1]], np.r_[0, shares[:, 0]])


def tenths(key, weight):
    order = np.argsort(key)
    middles = np.empty(len(key))
    middles[order] = np.cumsum(weight[order]) - weight[order] / 2
    return (10 * middles / weight.sum()).astype(int)


def means(groups, values, weight):
    return np.bincount(groups, values * weight) / np.bincount(groups, weight)


@pytest.mark.parametrize("columns", [["age", "region", "years"], ["region", "years"]])
def test_gini_ranks_by_rate_and_weighs_by_exposure(policies, columns):
    X, y = policies[0][columns], policies[1]
    model = poisson(X, y)
    expected = lorenz_gini(model.predict(X) / X.years.to_numpy(), y, X.years.to_numpy())
    assert model.evaluate(X, y)["gini"] == pytest.approx(expected, abs=1e-12)
    features, offset = X.drop(columns="years"), np.log(X.years)
    with_offset = osculate.GLMRegressor(loss="poisson").fit(features, y, offset=offset)
    assert with_offset.evaluate(features, y, offset=offset)["gini"] == pytest.approx(expected, abs=1e-5)


def test_lift_by_decile(policies, rng):
    (X, y), weight = policies, rng.uniform(size=2000)
    model, years = poisson(X, y), X.years.to_numpy()
    rate, lift = model.predict(X) / years, pd.DataFrame(model.evaluate(X, y, weight)["lift"])
    groups = tenths(rate, weight * years)
    np.testing.assert_allclose(lift.expected, means(groups, rate, weight * years))
    np.testing.assert_allclose(lift.actual, means(groups, y / years, weight * years))
    np.testing.assert_allclose(lift.lift, lift.actual * (weight @ years) / (weight @ y))


def test_negative_targets_have_no_gini(rng):
    X = rng.normal(size=(100, 2))
    judged = osculate.GLMRegressor().fit(X, X[:, 0]).evaluate(X, X[:, 0])
    assert "gini" not in judged and "lift" not in judged["lift"][0]


@pytest.mark.parametrize("threshold", [None, 0.2, 0.999999])
def test_precision_recall_and_cuts(policies, rng, threshold, tmp_path):
    X, y, weight = policies[0], policies[1] > 1, rng.uniform(size=2000)
    model = osculate.LogisticRegression().fit(X, y).set_threshold(threshold)
    model.save(tmp_path / "m")
    share, judged = model.predict_proba(X)[:, 1], model.evaluate(X, y, weight)
    for copy in (model, osculate.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), share > (threshold or 0.5))
    assert judged["gini"] == pytest.approx(2 * metrics.roc_auc_score(y, share, sample_weight=weight) - 1)
    assert len(judged["cuts"]) > 9
    for cut in [judged, *judged["cuts"]]:
        given = {"y_true": y, "y_pred": share > cut["threshold"], "sample_weight": weight}
        assert cut["precision"] == pytest.approx(metrics.precision_score(**given, zero_division=0))
        assert cut["recall"] == pytest.approx(metrics.recall_score(**given))
        assert cut["accuracy"] == pytest.approx(metrics.accuracy_score(**given))


def test_more_classes_get_the_mean_precision_and_recall(policies):
    X, y = policies[0], np.minimum(policies[1], 3)
    model = osculate.LogisticRegression().fit(X, y)
    judged = model.evaluate(X, y)
    expected = metrics.precision_recall_fscore_support(y, model.predict(X), average="macro", zero_division=0)
    assert (judged["precision"], judged["recall"]) == pytest.approx(expected[:2])
    with pytest.raises(ValueError, match="two classes"):
        model.set_threshold(0.3)


def test_actual_against_expected(policies):
    X, y = policies
    model = poisson(X[["age", "years"]], y)
    X = X.assign(region=X.region.mask(X.index < 50))
    totals = pd.DataFrame({"y": y, "mean": model.predict(X)}).groupby(X.region.fillna("missing")).sum()
    groups = pd.DataFrame(model.evaluate(X, y, by="region")["by"]["region"])
    assert list(groups.name) == list(totals.index)
    np.testing.assert_allclose(groups[["actual_total", "expected_total"]], totals)
    bands = pd.DataFrame(model.evaluate(X, y, by=X.age.to_numpy())["by"]["group"])
    np.testing.assert_allclose(bands.actual_total, np.bincount(tenths(X.age.to_numpy(), X.years.to_numpy()), y))


def test_two_models_of_counts(policies):
    (X, y), years = policies, policies[0].years.to_numpy()
    models = poisson(X, y), osculate.GLMRegressor(loss="tweedie").fit(X[["age"]], y)
    first, second = (model.predict(X) for model in models)
    found = models[0].evaluate(X, y, against=models[1])["against"]
    losses = [metrics.mean_poisson_deviance(y / years, mean / years, sample_weight=years) for mean in (first, second)]
    assert (found["loss"], found["against"]) == pytest.approx(losses)
    excess = 2 * (stats.poisson.logpmf(y, second) - stats.poisson.logpmf(y, first))
    # The delta method for a ratio of sums.
    error = np.std(excess - excess.sum() / years.sum() * years, ddof=1) / years.mean() / np.sqrt(len(y))
    assert (found["lower"], found["upper"]) == pytest.approx(stats.norm.interval(0.95, losses[0] - losses[1], error))
    lift, groups = pd.DataFrame(found["double_lift"]), tenths(first / second, years)
    expected = [means(groups, amount / years, years) for amount in (y, first, second)]
    np.testing.assert_allclose(lift[["actual", "expected", "against"]].T, expected)


def test_two_classifiers(policies):
    X, y = policies[0], policies[1] > 0
    models = [osculate.LogisticRegression().fit(X[columns], y) for columns in (["age", "years"], ["region"])]
    first, second = (-model.predict_log_proba(X)[np.arange(len(y)), y.astype(int)] for model in models)
    found = models[0].evaluate(X, y, against=models[1])["against"]
    interval = stats.norm.interval(0.95, np.mean(first - second), stats.sem(first - second))
    assert (found["lower"], found["upper"]) == pytest.approx(interval)


def test_a_rival_outside_the_range_of_the_loss_is_refused(policies):
    X, y = policies
    with pytest.raises(ValueError, match="no poisson deviance"):
        poisson(X, y).evaluate(X, y, against=osculate.GLMRegressor().fit(X, y))


def test_predictions_are_compared_as_their_model_is(policies):
    X, y = policies
    model, other = poisson(X, y), poisson(X[["region", "years"]], y)
    given, own = (model.evaluate(X, y, against=each)["against"] for each in (other.predict(X), other))
    of_rates = metrics.mean_poisson_deviance(y / X.years, other.predict(X) / X.years, sample_weight=X.years)
    assert given["against"] == pytest.approx(of_rates)
    assert given["upper"] == pytest.approx(own["upper"])
    pd.testing.assert_frame_equal(pd.DataFrame(given["double_lift"]), pd.DataFrame(own["double_lift"]))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_is_compared_with_probabilities(policies, classes):
    X, y = policies[0][["age", "years"]], np.minimum(policies[1], classes - 1)
    chances = GaussianNB().fit(X, y).predict_proba(X)
    model = osculate.LogisticRegression().fit(X, y)
    for given in [chances, chances[:, 1]] if classes == 2 else [chances]:
        assert model.evaluate(X, y, against=given)["against"]["against"] == pytest.approx(metrics.log_loss(y, chances))


@pytest.mark.parametrize("given", [np.ones(7), np.full(2000, np.nan), -np.ones(2000), GaussianNB()])
def test_predictions_that_cannot_be_compared_are_refused(policies, given):
    with pytest.raises((ValueError, TypeError), match=r"against|the other model"):
        poisson(*policies).evaluate(*policies, against=given)


@pytest.mark.parametrize("columns", [["age", "region"], ["region"]])
def test_ks_is_the_distance_between_the_scores_of_the_classes(policies, columns):
    X, y = policies[0][columns], policies[1] > 0
    model = osculate.LogisticRegression().fit(X, y)
    scores = model.decision_function(X).round(12)
    assert model.evaluate(X, y)["ks"] == pytest.approx(stats.ks_2samp(scores[y], scores[~y]).statistic)


def test_the_stability_index_compares_tenths_of_the_rates(policies):
    X, y = policies
    model, later = poisson(X, y), X.assign(age=X.age + 0.4, years=3.0)
    before, after = (model.predict(rows.assign(years=1.0)) for rows in (X, later))
    edges = np.exp(np.quantile(np.log(before), np.arange(1, 10) / 10, method="midpoint"))
    shares = np.bincount(np.digitize(after, edges)) / 2000
    assert model.stability(X, later)["psi"] == pytest.approx((shares - 0.1) @ np.log(shares / 0.1))
    assert model.stability(X, X.assign(years=3.0))["psi"] == 0


@pytest.mark.parametrize(("adverse", "sign"), [(True, 1), ("low", -1)])
def test_adverse_reasons_are_the_largest_of_one_sign(policies, adverse, sign):
    X, y = policies[0], policies[1] > 0
    model = osculate.LogisticRegression().fit(X, y)
    for reasons, parts in zip(model.reasons(X[:50], 2, adverse=adverse), model.predict_terms(X[:50]), strict=True):
        largest = [at for at in np.argsort(-sign * parts)[:2] if sign * parts[at] > 0]
        assert reasons == [(model.term_names_[at], pytest.approx(parts[at])) for at in largest]
