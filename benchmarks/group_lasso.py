"""A path of the group lasso against adelie's, on the same 100 alphas.

    python benchmarks/group_lasso.py [tall] [wide]

adelie needs NumPy 1, and so an environment of its own. It gets X by columns, and the faster of one thread and two.
"""

import sys
from functools import partial
from typing import Any

import adelie
import numpy as np
from scipy.special import expit

from measure import best_seconds
from osculate import GLMRegressor, LogisticRegression

SHAPES = {"tall": (100_000, 200), "wide": (1000, 20_000)}
GROUP = 5
TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)


def table(rows: int, columns: int, correlation: float, has_classes: bool) -> tuple[Any, Any]:
    """Ten groups matter, and every two columns have the same correlation."""
    rng = np.random.default_rng(0)
    X = np.sqrt(correlation) * rng.normal(size=(rows, 1)) + np.sqrt(1 - correlation) * rng.normal(size=(rows, columns))
    score = X[:, : 10 * GROUP] @ rng.normal(size=10 * GROUP)
    score *= 2 / score.std()
    return X, 1.0 * (rng.random(rows) < expit(score)) if has_classes else score + rng.normal(size=rows)


def objectives(X: Any, y: Any, has_classes: bool, alphas: Any, coefficients: Any, intercepts: Any) -> Any:
    scores = coefficients @ X.T + np.reshape(intercepts, (-1, 1))
    losses = np.logaddexp(0, scores) - y * scores if has_classes else (y - scores) ** 2 / 2
    lengths = np.linalg.norm(coefficients.reshape(len(alphas), -1, GROUP), axis=2)
    return losses.mean(axis=1) + alphas * np.sqrt(GROUP) * lengths.sum(axis=1)


def race(shape: str, correlation: float, has_classes: bool) -> None:
    X, y = table(*SHAPES[shape], correlation, has_classes)
    family = adelie.glm.binomial(y) if has_classes else adelie.glm.gaussian(y)
    starts = np.arange(0, X.shape[1], GROUP)
    peer = partial(adelie.grpnet, np.asfortranarray(X), family, groups=starts, early_exit=False, progress_bar=False)
    found = peer(n_threads=2)
    theirs = min(best_seconds(partial(peer, n_threads=threads)) for threads in (2, 1))
    judge = partial(objectives, X, y, has_classes, found.lmdas)

    def path(tol: float) -> Any:
        estimator: Any = LogisticRegression if has_classes else GLMRegressor
        return estimator(l1_ratio=1, l1_groups=np.arange(X.shape[1]) // GROUP, tol=tol).path(X, y, alphas=found.lmdas)

    def reached(tol: float) -> Any:
        own = path(tol)
        return judge(own.coefficients.reshape(len(own.alphas), -1), own.intercepts)

    least = reached(1e-12)
    excess = judge(found.betas.toarray(), found.intercepts) / least - 1
    for tol in TOLERANCES:
        own = reached(tol) / least - 1
        if own.max() <= excess.max() and own.mean() <= excess.mean():
            break
    ours, by_default = best_seconds(path, tol), best_seconds(path, 1e-8)
    print(
        f"{shape}, {'logistic' if has_classes else 'squared'}, correlation {correlation}: {theirs:.2f} s against "
        f"{ours:.2f} s at tol={tol:g}, {theirs / ours:.1f} times as fast ({theirs / by_default:.1f} by default); "
        f"worst excess {excess.max():.1e} against {own.max():.1e}",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or SHAPES:
        for classes in (False, True):
            for rho in (0.0, 0.5):
                race(name, rho, classes)
