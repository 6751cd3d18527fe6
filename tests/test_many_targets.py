"""A 2-D y, against scikit-learn and against fitting each target alone."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge, RidgeCV

import osculate
from osculate import GLMRegressor, KernelRegressor, NeuronRegressor


def targets(rng, rows=300, columns=8):
    X = rng.normal(size=(rows, columns)) + np.arange(columns)
    return X, X @ rng.normal(size=(columns, 4)) * [1, 0.3, 0.1, 0.03] + rng.normal(size=(rows, 4)) + [0, 1e3, 0, 0]


@pytest.mark.parametrize("layout", [np.asarray, np.float32, sp.csr_matrix])
@pytest.mark.parametrize("intercept", [True, False])
def test_matches_ridge(rng, layout, intercept):
    (X, Y), weights = targets(rng), rng.integers(0, 3, 300)
    X = X.astype(np.float32).astype(float)
    ours = GLMRegressor(alpha=0.1, fit_intercept=intercept).fit(layout(X), Y, weights)
    theirs = Ridge(0.1 * weights.sum(), fit_intercept=intercept).fit(X, Y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-8)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y)) and ours.report_.certified
    losses = np.average((theirs.predict(X) - Y) ** 2, 0, weights) + 0.1 * (theirs.coef_**2).sum(1)
    assert ours.report_.objective == pytest.approx(losses.sum() / 2)


def test_each_target_chooses_its_alpha_by_leave_one_out(rng):
    (X, Y), alphas = targets(rng, 60), np.logspace(-3, 2, 11)
    ours = GLMRegressor(alpha=alphas).fit(X, Y)
    np.testing.assert_allclose(ours.alpha_ * 60, RidgeCV(alphas * 60, alpha_per_target=True).fit(X, Y).alpha_)
    alone = [GLMRegressor(alpha="auto").fit(X, y).alpha_ for y in Y.T[:3]]
    # Several targets are refined to a twelfth of a decade.
    np.testing.assert_allclose(GLMRegressor(alpha="auto").fit(X, Y).alpha_[:3], alone, rtol=0.12)
    assert GLMRegressor(alpha=alphas).fit(X, Y[:, 2]).alpha_ == ours.alpha_[2] and len(set(ours.alpha_)) > 2


@pytest.mark.parametrize(
    "model",
    [
        GLMRegressor(),
        GLMRegressor(loss="poisson", exposure_column="years"),
        GLMRegressor(loss="negative_binomial"),
        GLMRegressor(loss="quantile", offset_column="years"),
        GLMRegressor(alpha=0.1, l1_ratio=1),
        KernelRegressor(alpha=1e-3, n_centers=30, tol=1e-10, offset_column="years"),
        KernelRegressor(alpha=1e-3, n_centers=30, tol=1e-10, loss="poisson"),
    ],
)
def test_each_target_is_as_if_fitted_alone(rng, tmp_path, model):
    frame = pd.DataFrame({"a": rng.normal(size=300), "b": rng.choice(list("xyz"), 300), "years": 1 + rng.random(300)})
    frame["twin"] = 2 * frame.a
    Y = pd.DataFrame(rng.poisson(rng.gamma(2, np.exp(np.outer(frame.a, [0.5, -0.2, 0])))) + rng.random((300, 3)))
    model.fit(frame, Y).save(tmp_path / "model.osc")
    together = osculate.load(tmp_path / "model.osc").predict(frame)
    np.testing.assert_allclose(together.T, [model.fit(frame, Y[name]).predict(frame) for name in Y], rtol=1e-5)


def test_exact_and_constant_targets(rng):
    X = rng.normal(size=(200, 3))
    Y = np.c_[X @ [1, 2, 3], np.full(200, 0.1), np.zeros(200)]
    model = GLMRegressor().fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y, atol=1e-12)
    assert model.report_.status == "converged"


def test_refusals_name_their_cause(rng):
    X, Y = targets(rng)
    model, holed = GLMRegressor().fit(X, Y), np.where(np.arange(1200).reshape(Y.shape) == 22, np.nan, Y)
    for call, message in [
        (lambda: GLMRegressor().fit(X, holed), "row 5, column 'y2': the target is NaN"),
        (lambda: GLMRegressor(loss="poisson").fit(X, np.c_[np.abs(Y), -np.ones(300)]), "column 'y4'"),
        (lambda: NeuronRegressor().fit(X, Y), "1d array"),
        (lambda: model.summary(X, Y), "one target"),
        (lambda: model.score(X, Y[:, :2]), "2 targets"),
        (lambda: GLMRegressor(alpha=[]).fit(X, Y), "at least one"),
        (lambda: GLMRegressor(alpha=[1, -1]).fit(X, Y), "not negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
