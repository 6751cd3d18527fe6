"""How time grows with rows and falls with threads, and the memory that a fit adds."""

from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression

import osculate
from measure import extra_bytes, seconds
from workloads import KERNEL, LINEAR


def best(model: Any, X: Any, y: Any, repeats: int = 3, rest: float = 0.3) -> float:
    return min(seconds(model.fit, X, y, rest=rest) for _ in range(repeats))


def scaling(data: Path) -> None:
    problem, kernel = LINEAR["covtype-binary"](data), KERNEL["flights-kernel"](data)
    for name, model, X, y, repeats in [
        ("covtype-binary", problem.estimator(tol=1e-6), problem.X, problem.y, 3),
        ("flights-kernel", kernel.estimator(), kernel.X, kernel.y, 1),
    ]:
        whole, tenth = best(model, X, y, repeats), best(model, X[::10].copy(), y[::10], repeats)
        alone = best(model.set_params(n_jobs=1), X, y, repeats)
        print(f"{name}: ten times the rows take {whole / tenth:.1f} times as long, one thread {alone / whole:.2f}")
    X = np.random.default_rng(0).normal(size=(200, 10))
    models = (osculate.LogisticRegression(), LogisticRegression())
    ours, theirs = (best(model, X, X[:, 0] + X[::-1, 0] > 0, 50, rest=0) for model in models)
    print(f"200 x 10: {1e3 * ours:.2f} ms; scikit-learn {1e3 * theirs:.2f} ms")


def memory_of(name: str, data: Path) -> str:
    problem = KERNEL[name](data) if name in KERNEL else LINEAR[name](data)
    X: Any = problem.X
    model = problem.estimator(memory_limit="2GB")
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sp.issparse(X) else X.nbytes
    return f"{name}: {extra_bytes(model.fit, X, problem.y) / 1e6:.0f} MB beside an X of {size / 1e6:.0f} MB"


def memory(data: Path) -> None:
    for name in [name for name in LINEAR if name.endswith(("binary", "softmax", "clicks"))] + list(KERNEL):
        with get_context("spawn").Pool(1) as pool:
            print(pool.apply(memory_of, (name, data)))


RACES: dict[str, Callable[[Path], None]] = {"scaling": scaling, "memory": memory}
