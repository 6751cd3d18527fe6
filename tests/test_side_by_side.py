"""Folds and targets that run side by side give what they give in turn."""

import numpy as np
import pytest
import scipy.sparse as sp

from osculate import AdditiveRegressor, GLMRegressor, LogisticRegression

AMPLE = "16GB"


def on_one_thread_and_three(estimator, *data, **settings):
    return [estimator(n_jobs=threads, memory_limit=AMPLE, **settings).fit(*data) for threads in (1, 3)]


def test_the_folds_of_a_lasso(rng):
    X = sp.random(400, 900, 0.05, format="csr", random_state=rng)
    y = X[:, :30] @ rng.normal(size=30) + 0.1 * rng.normal(size=400) > 0
    alone, together = on_one_thread_and_three(LogisticRegression, X, y, alpha="auto", l1_ratio=1, random_state=0)
    assert np.count_nonzero(alone.coef_) > 10
    np.testing.assert_allclose(together.coef_, alone.coef_, atol=1e-5)
    assert together.report_.passes == pytest.approx(alone.report_.passes, rel=0.1)


@pytest.mark.parametrize("estimator, settings", [(GLMRegressor, {"alpha": "auto"}), (AdditiveRegressor, {})])
def test_several_targets(rng, estimator, settings):
    X = rng.normal(size=(300, 3))
    counts = rng.poisson(np.exp(X @ rng.normal(size=(3, 4)) / 2))
    alone, together = on_one_thread_and_three(estimator, X, counts, loss="poisson", random_state=0, **settings)
    np.testing.assert_allclose(together.predict(X), alone.predict(X), rtol=1e-5)


def test_verbose_shows_the_steps_of_every_target(rng, capsys):
    X = rng.normal(size=(300, 3))
    counts = rng.poisson(np.exp(X @ rng.normal(size=(3, 4)) / 2))
    lines = []
    for threads in (1, 3):
        GLMRegressor(loss="poisson", n_jobs=threads, memory_limit=AMPLE, verbose=True).fit(X, counts)
        lines.append("".join(capsys.readouterr()).count("\n"))
    assert lines[0] == lines[1] > 8
