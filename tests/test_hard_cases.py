"""Raw, ill-conditioned data of every kind is solved at default settings, and the bound on the gap is true."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from reference import LOSSES, NEWER_LOSSES, TEXTBOOK_LOSSES, Case, plain, targets


def timestamps(rng, case):
    return replace(case, X=case.X * [600, 1, 1, 1, 1] + [1.7e9, 0, 0, 0, 3e5])


def scales(rng, case):
    return replace(case, X=case.X * [1e-8, 1e-4, 1, 1e4, 1e8], alpha=1e-14)


def near_collinear(rng, case):
    common = 1e4 * rng.normal(size=len(case.y))
    return replace(case, X=np.column_stack([common, common + 1e-4 * case.X[:, 0], case.X[:, 1:]]), alpha=1e-10)


def redundant(rng, case):
    n = len(case.y)
    extra = [case.X[:, :1], np.full((n, 1), 7.0), np.zeros((n, 1)), np.eye(3)[rng.integers(3, size=n)]]
    return replace(case, X=np.hstack([case.X, *extra]), alpha=1e-12)


def wide(rng, case):
    return replace(case, X=rng.normal(size=(15, 30)) * np.logspace(-2, 4, 30), y=case.y[:15], alpha=1e-8)


def wild_weights(rng, case):
    weight = 10 ** rng.uniform(-6, 6, len(case.y)) * (np.arange(len(case.y)) % 10 != 9)
    return replace(case, X=np.where(weight[:, None] > 0, case.X, 1e9), weight=weight, alpha=1e-8)


def powers(rng, case):
    x = rng.uniform(0, 10, len(case.y))
    y = targets(rng, case.loss, np.sin(x[:, None] + [0, 2, 4]))
    return replace(case, X=x[:, None] ** np.arange(1, 11), y=y, alpha=1e-10)


def leverage(rng, case):
    return replace(case, X=np.vstack([1e4 * case.X[:1], case.X[1:]]), alpha=1e-6)


def far_offsets(rng, case):
    side = rng.choice([-1.0, 1.0], len(case.y))
    return replace(case, X=np.column_stack([case.X, side]), offset=None if case.loss == "softmax" else 40 * side)


def large_targets(rng, case):
    if case.loss in ("logistic", "softmax", "probit", "cloglog"):
        return replace(case, y=case.X[:, : 2 + (case.loss == "softmax")].argmax(axis=1), alpha=1e-12)
    if case.loss == "ordinal":
        return replace(case, y=np.digitize(case.X[:, 0], [-0.5, 0.5]), alpha=1e-8)
    if case.loss == "binomial":
        return replace(case, y=np.where(case.X[:, 0] > 0, 1 - 1e-9, 1e-9))
    return replace(case, y=case.y * 3e3 + 1e6 if case.loss in ("squared", "logcosh", "quantile") else case.y * 1e9)


KINDS = [
    timestamps,
    scales,
    near_collinear,
    redundant,
    wide,
    wild_weights,
    powers,
    leverage,
    far_offsets,
    large_targets,
]


@pytest.mark.parametrize("loss", LOSSES + NEWER_LOSSES + TEXTBOOK_LOSSES)
@pytest.mark.parametrize("kind", KINDS)
def test_solved_at_default_settings(rng, kind, loss):
    # The reference's risk sets cost the cube of the rows.
    case = kind(rng, plain(rng, loss, n=60 if loss == "cox" else 200))
    optimum, null = case.optimum(), case.null()
    for convert in (np.asarray, sp.csr_matrix):
        model = case.fit(convert)
        assert model.report_.status == "converged"
        assert case.value(model) - optimum <= 1e-8 * (null - optimum)
        assert not model.report_.certified or model.report_.gap >= case.value(model) - optimum - case.rounding(model)


def test_nine_in_ten_are_certified(rng):
    cases = [kind(rng, plain(rng, loss)) for kind in KINDS for loss in LOSSES]
    assert np.mean([case.fit().report_.certified for case in cases if case.alpha >= 1e-8]) >= 0.9


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", [timestamps, scales, near_collinear, redundant, wild_weights, leverage, far_offsets])
def test_solved_with_enough_rows_for_sketches(rng, kind, loss):
    case = kind(rng, plain(rng, loss, n=40_000))
    model, exact = case.fit(preconditioner="sample"), case.fit(preconditioner="exact", tol=1e-10)
    assert model.report_.status == "converged"
    null = case.value(case.fit(max_iter=100, alpha=1e60))
    assert abs(case.value(model) - case.value(exact)) <= 1e-8 * (null - case.value(exact))


def test_certified_gap_is_never_below_the_truth(rng):
    looseness = []
    for trial in range(1000):
        d = rng.integers(1, 6)
        case = plain(rng, LOSSES[trial % len(LOSSES)], n=rng.integers(20, 80), d=d, alpha=10 ** rng.uniform(-9, 0))
        X = (case.X + rng.choice([0, 3, 1e4], d)) * 10 ** rng.uniform(-4, 4, d)
        case = replace(case, X=X, weight=rng.exponential(size=len(X)) if trial % 3 == 0 else None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = case.fit(max_iter=rng.integers(1, 7))
        optimum, report = case.optimum(), model.report_
        truth = float(case.value(model) - optimum)
        assert not report.certified or report.gap >= truth - case.rounding(model)
        if 1e-8 < truth / max(case.null() - optimum, 1e-9) < 1e-3:
            looseness.append(report.gap / truth if report.certified else np.nan)
    assert len(looseness) > 100
    assert np.isfinite(looseness).mean() >= 0.5
    assert np.nanmedian(looseness) < 100


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", NEWER_LOSSES + TEXTBOOK_LOSSES)
def test_certified_gap_of_a_newer_loss_is_never_below_the_truth(rng, loss, large):
    proved = []
    for trial in range(300 if large else 25):
        d = rng.integers(1, 6)
        case = plain(rng, loss, n=rng.integers(30, 80), d=d, alpha=10 ** rng.uniform(-9, 0))
        X = (case.X + rng.choice([0, 3, 1e4], d)) * 10 ** rng.uniform(-4, 4, d)
        case = replace(case, X=X, weight=rng.exponential(size=len(X)) if trial % 3 == 0 else None)
        optimum = case.optimum()
        for max_iter in (1, 2, 3, 4, 6, 9):
            model = case.fit(max_iter=max_iter)
            truth, report = float(case.value(model) - optimum), model.report_
            assert not report.certified or report.gap >= truth - case.rounding(model)
            proved.append(report.certified)
    assert np.mean(proved) > 0.3


def test_steps_grow_with_the_logarithm_of_alpha(rng):
    n, d = 3000, 30
    X = rng.normal(size=(n, d)) * np.logspace(0, -5, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    signal = np.linalg.qr(X)[0] @ rng.normal(size=(d, 3)) * np.sqrt(4 * n / d)
    for loss in ("logistic", "softmax"):
        y = targets(rng, loss, signal)
        for decades in range(2, 11):
            report = Case(loss, X, y, 10.0**-decades).fit().report_
            assert report.status == "converged"
            assert report.newton_steps <= 10 + 3 * decades
            alphas = [step.alpha for step in report.history]
            assert alphas == sorted(alphas, reverse=True) and alphas[-1] == 10.0**-decades


def test_polynomial_with_exact_coefficients_keeps_as_many_digits_as_qr():
    X = np.arange(21.0)[:, None] ** np.arange(6)
    Q, R = np.linalg.qr(X)
    by_qr = np.abs(np.linalg.solve(R, Q.T @ X.sum(axis=1)) - 1).max()
    model = Case("squared", X[:, 1:], X.sum(axis=1), 0.0).fit()
    assert np.abs(np.r_[model.intercept_, model.coef_] - 1).max() <= 10 * by_qr
