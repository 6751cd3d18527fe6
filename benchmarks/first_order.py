"""Times our SAG and SAGA against scikit-learn's, to an excess of 1e-6, on one thread each.

    python benchmarks/first_order.py DATA

DATA holds a9a/train.svm.gz and covtype/covtype.parquet. Neither library's stopping rule plays a part: each is
given the fewest epochs that reach the excess, and that whole fit is timed.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

import osculate
import workloads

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
        self.workload = workloads.binary(X, y)
        self.X, self.y, self.null = X, self.workload.y, self.workload.null_value()
        self.optimum = self.objective(LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, self.y))

    def objective(self, model: Any) -> float:
        return self.workload.value(model.coef_, model.intercept_)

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


def run(data: Path) -> None:
    """For each problem and solver, prints both timings, and our time over theirs.

    Where scikit-learn was given up on, the ratio is an upper bound. Where we fall short, it is infinite.
    """
    loaders = {
        "a9a": partial(workloads.libsvm, data / "a9a/train.svm.gz"),
        "covtype-standardised": partial(workloads.covtype, data, standardised=54),
    }
    for name, load in loaders.items():
        problem = Problem(*load())
        for solver in ("sag", "saga"):
            ours = problem.time_to_excess(partial(osculate.LogisticRegression, solver=solver, n_jobs=1), np.inf)
            theirs = problem.time_to_excess(partial(LogisticRegression, solver=solver), PATIENCE * ours.seconds)
            ratio = ours.seconds / theirs.seconds if ours.reached else np.inf
            print(f"{name} {solver}: ours {describe(ours)}; scikit-learn {describe(theirs)}; ", end="")
            print(f"ratio {'' if theirs.reached else 'below '}{ratio:.2f}", flush=True)


def describe(timing: Timing) -> str:
    shortfall = "" if timing.reached else f", still at excess {timing.excess:.0e}"
    return f"{timing.seconds:.2f} s for {timing.epochs} epochs{shortfall}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    run(parser.parse_args().data)
