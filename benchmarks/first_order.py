"""Times our SAG and SAGA against scikit-learn's, to an excess of 1e-6, on one thread each.

    python benchmarks/first_order.py DATA

DATA holds a9a/train.svm.gz and covtype/covtype.parquet. Neither library's stopping rule plays a part: each is
given the fewest epochs that reach the excess, and that whole fit is timed.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import osculate

EXCESS = 1e-6
MOST_EPOCHS = 4096
# scikit-learn is given up on once a fit that falls short has taken this many times as long as ours.
PATIENCE = 10.0


@dataclass
class Timing:
    epochs: int
    seconds: float
    excess: float

    @property
    def reached(self) -> bool:
        return self.excess <= EXCESS


class Problem:
    """Logistic regression with C = 1."""

    def __init__(self, X: Any, y: np.ndarray) -> None:
        self.X, self.y = X, y
        self.optimum = self.objective(LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y))
        share = y.mean()
        self.null = -share * np.log(share) - (1 - share) * np.log1p(-share)

    def objective(self, model: Any) -> float:
        coef = model.coef_.ravel()
        scores = self.X @ coef + model.intercept_[0]
        return float(np.mean(np.logaddexp(0, scores) - self.y * scores) + coef @ coef / (2 * len(self.y)))

    def time(self, make: Callable[..., Any], epochs: int) -> Timing:
        started = time.perf_counter()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = make(max_iter=epochs, tol=0.0, random_state=0).fit(self.X, self.y)
        seconds = time.perf_counter() - started
        return Timing(epochs, seconds, float((self.objective(model) - self.optimum) / (self.null - self.optimum)))

    def time_to_excess(self, make: Callable[..., Any], most_seconds: float) -> Timing:
        """The shortest fit that reaches the excess, to a tenth of its epochs, or else the longest one tried."""
        short, best = 0, self.time(make, 8)
        while not best.reached:
            if best.seconds > most_seconds or best.epochs >= MOST_EPOCHS:
                return best
            short, best = best.epochs, self.time(make, 2 * best.epochs)
        while best.epochs - short > max(1, best.epochs // 10):
            middle = self.time(make, (short + best.epochs) // 2)
            short, best = (short, middle) if middle.reached else (middle.epochs, best)
        return best


def a9a(data: Path) -> Problem:
    X, y = load_svmlight_file(str(data / "a9a/train.svm.gz"))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return Problem(X, (y > 0).astype(int))


def standardised_covtype(data: Path) -> Problem:
    table = pd.read_parquet(data / "covtype/covtype.parquet")
    y = (table.pop("Cover_Type") == 2).to_numpy(int)
    return Problem(np.ascontiguousarray(StandardScaler().fit_transform(table.to_numpy(float))), y)


def run(data: Path) -> dict[str, dict[str, Any]]:
    """For each problem and solver: both timings, and our time over theirs.

    Where scikit-learn was given up on, the ratio is an upper bound. Where we fall short, it is infinite.
    """
    results = {}
    for name, load in {"a9a": a9a, "covtype-standardised": standardised_covtype}.items():
        problem = load(data)
        for solver in ("sag", "saga"):
            ours = problem.time_to_excess(partial(osculate.LogisticRegression, solver=solver, n_jobs=1), np.inf)
            theirs = problem.time_to_excess(partial(LogisticRegression, solver=solver), PATIENCE * ours.seconds)
            ratio = ours.seconds / theirs.seconds if ours.reached else np.inf
            results[f"{name} {solver}"] = {"osculate": asdict(ours), "scikit-learn": asdict(theirs), "ratio": ratio}
            print(f"{name} {solver}: ours {describe(ours)}; scikit-learn {describe(theirs)}; ", end="")
            print(f"ratio {'' if theirs.reached else 'below '}{ratio:.2f}", flush=True)
    return results


def describe(timing: Timing) -> str:
    shortfall = "" if timing.reached else f", still at excess {timing.excess:.0e}"
    return f"{timing.seconds:.2f} s for {timing.epochs} epochs{shortfall}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    run(parser.parse_args().data)
