"""Penalised additive fits against a dense solver that shares nothing with the engine, and against mgcv."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import lsq_linear

from osculate import AdditiveClassifier, AdditiveRegressor
from reference import LOSSES, NEWER_LOSSES, QUANTILE, THETA, Case, targets

MGCV = pd.read_csv(Path(__file__).parent / "recorded" / "mgcv.csv")
# So large a column pays next to nothing under a ridge.
PLAIN = 1e7


def additive(loss, **settings):
    if loss in ("logistic", "softmax", "ordinal"):
        return AdditiveClassifier(ordinal=loss == "ordinal", **settings)
    given = {"negative_binomial": {"theta": THETA}, "quantile": {"quantile": QUANTILE}}.get(loss, {})
    return AdditiveRegressor(loss=loss, **given, **settings)


class AsLinear:
    """The coefficients of a model of shrunk levels and a plain number, read from its predictions."""

    def __init__(self, model, levels):
        probes = pd.DataFrame({"g": [*levels, levels[0]], "z": [0.0] * len(levels) + [1.0]})
        scores = model.predict_terms(probes).sum(axis=1) + model.baseline_
        # At the optimum of a ridge beside a free intercept, the levels sum to zero.
        self.intercept_ = scores[:-1].mean(axis=0)
        self.coef_ = np.r_[scores[:-1] - self.intercept_, (scores[-1:] - scores[0]) / PLAIN].T
        self.thresholds_ = getattr(model, "thresholds_", np.zeros(2)) - np.ravel(self.intercept_)[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", LOSSES + NEWER_LOSSES)
def test_shrunk_levels_reach_the_optimum_of_a_dense_ridge_and_the_gap_is_true(rng, loss):
    codes, z, levels = np.arange(300) % 10, rng.normal(size=300), list("abcdefghij")
    y = targets(rng, loss, rng.normal(size=(10, 3))[codes] + z[:, None] * [0.5, 0, -0.5])
    frame, weight = pd.DataFrame({"g": np.array(levels)[codes], "z": z}), rng.uniform(0.5, 2, 300)
    case = Case(loss, np.c_[np.eye(10)[codes], PLAIN * z], y, 0.0, weight)
    for tol in (1e-2, 1e-8):
        model = additive(loss, formula="s(g, bs='re') + z", tol=tol).fit(frame, y, weight)
        linear, report = AsLinear(model, levels), model.report_
        # The objective gives away the penalty. Its constant is that of a linear model of the same loss.
        plain = case.fit(alpha=1.0)
        constant = plain.report_.objective - replace(case, alpha=1.0).value(plain)
        alpha = 2 * (report.objective - constant - case.value(linear)) / (linear.coef_**2).sum()
        penalised = replace(case, alpha=float(alpha))
        gap = penalised.value(linear) - penalised.optimum()
        assert 0.1 < alpha * weight.sum() / model.terms_.strength.max() < 10
        assert report.status == "converged" and report.certified
        assert gap <= report.gap + 1e-13 and report.gap <= tol * penalised.null()


def test_a_monotone_term_is_the_best_one_that_rises(rng):
    x = np.repeat(np.arange(8.0), 200)
    y = np.array([0, 1, 0.5, 2, 4, 3, 3.5, 6])[x.astype(int)] + 1e-3 * rng.normal(size=len(x))
    model = AdditiveRegressor(monotone={0: "increasing"}).fit(x[:, None], y)
    # With so little noise the penalty is next to nothing, which leaves isotonic regression.
    steps = np.tril(np.ones((8, 8)))
    best = steps @ lsq_linear(steps[x.astype(int)], y, bounds=(np.r_[-np.inf, np.zeros(7)], np.inf), tol=1e-13).x
    np.testing.assert_allclose(model.predict(np.arange(8.0)[:, None]), best, atol=1e-5)
    assert model.report_.certified


@pytest.mark.parametrize("loss", ["squared", "poisson", "logistic", "gamma"])
def test_smooths_agree_with_mgcv(loss):
    model = additive(loss, formula="s(a, k=12) + s(b, k=12) + s(g, bs='re') + z").fit(MGCV[list("abgz")], MGCV[loss])
    link = {"squared": lambda mean: mean, "logistic": lambda mean: np.log(mean / (1 - mean))}.get(loss, np.log)
    lower, upper = link(model.predict_interval(MGCV[list("abgz")])).T
    error = MGCV[f"{loss}_error"]
    distances = ((lower + upper) / 2 - MGCV[f"{loss}_score"]) / error
    assert np.sqrt(np.mean(distances**2)) < 0.15
    # mgcv takes the dispersion of counts to be 1, where ours is measured.
    assert np.median((upper - lower) / (2 * 1.96 * error)) == pytest.approx(1, abs=0.1 if loss == "poisson" else 0.05)
    assert 1 + model.terms_.edf.sum() == pytest.approx(MGCV[f"{loss}_leverage"].sum(), abs=1)
