"""Other solvers, each set to the objective of `workloads.Linear`. Each returns (coef, intercept, seconds)."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

from measure import best_seconds
from workloads import Kernel, Linear

Fit = tuple[Any, Any, float]
Solver = Callable[[Linear, float], Fit]


def timed(model: Any, *data: Any, **more: Any) -> Fit:
    taken = best_seconds(partial(model.fit, **more), *data)
    return model.coef_, model.intercept_, taken


def scikit_learn(solver: str, problem: Linear, tol: float) -> Fit:
    model = LogisticRegression(C=1 / (problem.alpha * problem.total_weight), solver=solver, tol=tol, max_iter=10**5)
    return timed(model, problem.X, problem.y)


def glum(problem: Linear, tol: float) -> Fit:
    from glum import GeneralizedLinearRegressor

    family = "binomial" if problem.loss == "logistic" else problem.loss
    model = GeneralizedLinearRegressor(family=family, alpha=problem.alpha, l1_ratio=problem.l1_ratio, gradient_tol=tol)
    return timed(model, problem.table, problem.y, sample_weight=problem.weight)


def skglm(problem: Linear, tol: float) -> Fit:
    """Its compilation and its change of layout are not timed."""
    from skglm import SparseLogisticRegression

    X = problem.X.tocsc() if sp.issparse(problem.X) else np.asfortranarray(problem.X)
    SparseLogisticRegression(alpha=problem.alpha, max_iter=1, max_epochs=1).fit(X, problem.y)
    return timed(SparseLogisticRegression(alpha=problem.alpha, tol=tol, max_iter=1000), X, problem.y)


def liblinear(problem: Linear, tol: float) -> Fit:
    """Its conversion of the input is not timed."""
    from liblinear import liblinearutil

    data = liblinearutil.problem(problem.y.astype(float), sp.csr_matrix(problem.X), bias=1)
    flags = f"-s {6 if problem.l1_ratio else 0} -c {1 / (problem.alpha * len(problem.y))} -e {tol} -B 1 -R -q"
    models: list[Any] = []
    taken = best_seconds(lambda: models.append(liblinearutil.train(data, liblinearutil.parameter(flags))))
    coef, intercept = models[-1].get_decfun(models[-1].get_labels().index(1))
    return coef, intercept, taken


def cyanure(problem: Linear, tol: float) -> Fit:
    # The BLAS that it ships would not recognise a recent processor.
    os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")
    from cyanure.estimators import Classifier

    loss = "logistic" if problem.loss == "logistic" else "multiclass-logistic"
    model = Classifier(loss=loss, penalty="l2", lambda_1=problem.alpha, tol=tol, max_iter=10**5, verbose=False)
    coef, intercept, taken = timed(model, problem.X, problem.y)
    return np.transpose(coef), intercept, taken


SOLVERS: dict[str, Solver] = {"glum": glum, "skglm": skglm, "LIBLINEAR": liblinear, "Cyanure": cyanure}
SOLVERS |= {name: partial(scikit_learn, name) for name in ("newton-cg", "newton-cholesky")}


def nystroem(problem: Kernel) -> tuple[float, float]:
    """Seconds and test loss of scikit-learn's quickest route to the same model."""
    started = time.perf_counter()
    features = Nystroem(gamma=problem.gamma, n_components=problem.n_centers).fit(problem.centers)
    model = LogisticRegression(C=1 / (problem.alpha * len(problem.y)), solver="newton-cholesky", tol=1e-2)
    model.fit(features.transform(problem.X), problem.y)
    return time.perf_counter() - started, problem.test_loss(model.decision_function(features.transform(problem.X_test)))


def numpy_pass(problem: Kernel) -> float:
    """Seconds for K'(Kv) in single precision by blocks: the unit in which Falkon's time is known."""
    rows, centers = problem.X.astype(np.float32), problem.centers.astype(np.float32)
    # With two more coordinates, one product gives the exponent.
    rows = np.c_[rows, np.square(rows).sum(axis=1), np.ones_like(rows[:, 0])]
    centers = np.c_[2 * centers, -np.ones_like(centers[:, 0]), -np.square(centers).sum(axis=1)]
    centers = np.ascontiguousarray(np.float32(problem.gamma) * centers.T)
    vector, product = np.ones(problem.n_centers, np.float32), np.zeros(problem.n_centers)
    started = time.perf_counter()
    for block in np.array_split(rows, len(rows) // 1024):
        tile = block @ centers
        np.exp(tile, out=tile)
        product += (tile @ vector) @ tile
    return time.perf_counter() - started
