"""Whole jobs, with each library at its own defaults. `lasso-wide` needs Rscript, with glmnet and MASS."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import osculate
from measure import best_seconds
from statistician import in_r
from workloads import Linear, binary, covtype, multiclass, reviews


def weighted_reviews(data: Path) -> Linear:
    counts = reviews(data)
    return binary(TfidfTransformer().fit_transform(counts.X), counts.y, C=10)


def embeddings(_: Path) -> Linear:
    """Single-precision vectors with a decaying spectrum, about the centres of 100 classes."""
    rng, rows, width = np.random.default_rng(0), 20_000, 512
    classes = rng.integers(100, size=rows)
    points = 0.15 * rng.normal(size=(100, width))[classes] + rng.normal(size=(rows, width))
    points @= rng.normal(size=(width, width)) / np.sqrt(np.arange(1, width + 1))[:, None]
    return multiclass((points / points.std()).astype(np.float32), classes)


def defaults(name: str, make: Callable[[Path], Linear], data: Path) -> None:
    """What changing the import does. scikit-learn has the better of one thread and all."""
    problem = make(data)
    model, peer = (
        library.LogisticRegression(C=1 / (problem.alpha * len(problem.y))) for library in (osculate, linear_model)
    )
    ours, theirs = (best_seconds(each.fit, problem.X, problem.y) for each in (model, peer))
    with threadpool_limits(1):
        theirs = min(theirs, best_seconds(peer.fit, problem.X, problem.y))
    optimum = model.report_.objective
    excess = (problem.value(peer.coef_, peer.intercept_) - optimum) / (problem.null_value() - optimum)
    # The loosest tolerance that is sure to be as accurate.
    matched = best_seconds(problem.estimator(tol=excess).fit, problem.X, problem.y)
    print(f"{name}: {ours:.3f} s, {model.report_.passes:.0f} passes, certified: {model.report_.certified}")
    print(f"  scikit-learn: {theirs:.3f} s, excess {excess:.0e}: {theirs / ours:.1f} times ours")
    print(f"  at that tol: {matched:.3f} s: {theirs / matched:.1f} times ours")


def fixed_effects(data: Path) -> None:
    """A flight's delay by its time of day, beside a level for each route and for each day at each of its airports."""
    import pyfixest

    flights = pd.read_parquet(data / "flights3m/flights3m.parquet")
    groups = {
        "out": ["origin", "month", "day"],
        "into": ["destination", "month", "day"],
        "route": ["origin", "destination"],
    }
    X = pd.DataFrame({name: flights.groupby(by, observed=True).ngroup() for name, by in groups.items()})
    X, y = X.astype("category").assign(minute=flights["minute_of_day"].astype(float)), flights["delay"].astype(float)
    table, model = X.assign(y=y), osculate.GLMRegressor()
    fit = partial(pyfixest.feols, "y ~ minute | out + into + route", vcov="iid", lean=True)
    slope = fit(table).coef()["minute"]
    kinds = pyfixest.MapDemeaner, pyfixest.LsmrDemeaner
    theirs, ours = (
        min(best_seconds(partial(fit, table, demeaner=kind())) for kind in kinds),
        best_seconds(model.fit, X, y),
    )
    difference = model.coef_[list(model.coef_names_).index("minute")] / slope - 1
    print(f"fixed-effects: {ours:.2f} s, {model.report_.passes:.0f} passes, {model.report_.status}")
    print(f"  pyfixest: {theirs:.2f} s, slopes differ by {abs(difference):.0e}: {theirs / ours:.1f} times ours")


def lasso_wide(data: Path) -> None:
    """Choosing an L1 penalty by five folds, and fitting with it. A fifth of the reviews are kept for testing."""
    problem = weighted_reviews(data)
    order, tested = np.random.default_rng(0).permutation(len(problem.y)), len(problem.y) // 5
    X, y = problem.X[order], problem.y[order]
    entries = X.tocoo()
    theirs, *chances = in_r(
        f"""library(glmnet); set.seed(0); test <- 1:{tested}
        X <- Matrix::sparseMatrix(data$row, data$column, x = data$value, index1 = FALSE)
        y <- data$y[!duplicated(data$row)]; train <- X[-test, ]
        taken <- system.time(m <- cv.glmnet(train, y[-test], family = "binomial", nfolds = 5, standardize = FALSE))
        c(taken[[3]], predict(m, X[test, ], s = "lambda.min", type = "response"))""",
        pd.DataFrame({"row": entries.row, "column": entries.col, "value": entries.data, "y": y[entries.row]}),
    ).iloc[:, 0]
    model: Any = osculate.LogisticRegression(alpha="auto", l1_ratio=1, random_state=0)
    ours = best_seconds(model.fit, X[tested:], y[tested:])
    losses = [log_loss(y[:tested], found) for found in (model.predict_proba(X[:tested]), chances)]
    print(f"lasso-wide: {ours:.2f} s, test log loss {losses[0]:.4f}")
    print(f"  cv.glmnet: {theirs:.2f} s, test log loss {losses[1]:.4f}: {theirs / ours:.1f} times ours")


DEFAULTS: dict[str, Callable[[Path], Linear]] = {
    "defaults-text": weighted_reviews,
    "defaults-tall": lambda data: multiclass(*covtype(data, standardised=54)),
    "defaults-embeddings": embeddings,
}
RACES: dict[str, Callable[[Path], None]] = {name: partial(defaults, name, make) for name, make in DEFAULTS.items()}
RACES |= {"fixed-effects": fixed_effects, "lasso-wide": lasso_wide}
