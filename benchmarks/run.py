"""Times Osculate beside its peers in one run, checks the accuracy of both, and prints the ratios.

python benchmarks/run.py DATA [WORKLOAD ...]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import chunking
import extras
import jobs
import measure
import peers
import scaling
from workloads import KERNEL, LINEAR, Linear

EXCESS = 1e-6
# The fastest peers of each workload, with the loosest tolerance worth trying.
RIVALS = {
    "covtype-binary": {"newton-cholesky": 3e-2, "glum": 1e-2},
    "covtype-softmax": {"newton-cholesky": 1e-2},
    "fashion-binary": {"Cyanure": 1e-3},
    "fashion-softmax": {"Cyanure": 1e-3},
    "insurance-poisson": {"glum": 1e-3},
    "flights-clicks": {"newton-cg": 3e-6},
    "hashed-clicks": {"LIBLINEAR": 1e-3},
    "reviews-text": {"LIBLINEAR": 1e-5},
    "sector-softmax": {"newton-cg": 3e-5},
    "covtype-lasso-100": {"glum": 1e-2, "skglm": 1e-4},
    "covtype-lasso-1000": {"glum": 1e-2, "skglm": 1e-4},
    "reviews-lasso-100": {"LIBLINEAR": 1e-3, "skglm": 1e-4},
    "reviews-lasso-1000": {"LIBLINEAR": 1e-3, "skglm": 1e-4},
}
# Falkon's time on a CPU, in NumPy passes. It needs a source build, so this stands in for it.
FALKON_PASSES = {"covtype-kernel": 149, "flights-kernel": 67}


def race_linear(name: str, data: Path) -> None:
    problem, passes = LINEAR[name](data), {}

    def solve(problem: Linear, tol: float) -> peers.Fit:
        model = problem.estimator(tol=tol)
        fit = peers.timed(model, problem.table, problem.y, problem.weight)
        passes[tol] = model.report_.passes
        return fit

    # A certified fit at the default tolerance, a hundred times closer than is asked, stands for the optimum.
    *best, by_default = solve(problem, EXCESS / 100)
    optimum = problem.value(*best)

    def loosest(solver: peers.Solver, tols: list[float]) -> tuple[float, float, float]:
        for tol in tols:
            coef, intercept, seconds = solver(problem, tol)
            excess = (problem.value(coef, intercept) - optimum) / (problem.null_value() - optimum)
            if excess <= EXCESS:
                break
        return seconds, tol, excess

    seconds, tol, excess = loosest(solve, [1e-3, 1e-4, 1e-5, 1e-6])
    print(f"{name}: {seconds:.3f} s, tol {tol:g}, {passes[tol]:.0f} passes, excess {excess:.1e}")
    print(f"  at the default tol: {by_default:.3f} s")
    for peer, first in RIVALS[name].items():
        theirs, tol, excess = loosest(peers.SOLVERS[peer], [first / 3**tighter for tighter in range(6)])
        print(f"  {peer}: {theirs:.3f} s, tol {tol:.0e}, excess {excess:.1e}: {theirs / seconds:.1f} times ours")


def race_kernel(name: str, data: Path) -> None:
    problem = KERNEL[name](data)
    model = problem.estimator(memory_limit="2GB" if name == "flights-kernel" else None)
    seconds = measure.seconds(model.fit, problem.X, problem.y)
    loss = problem.test_loss(model.decision_function(problem.X_test))
    print(f"{name}: {seconds:.2f} s, {model.report_.passes:.0f} passes, test log loss {loss:.4f}")
    if name in FALKON_PASSES:
        theirs = FALKON_PASSES[name] * peers.numpy_pass(problem)
        print(f"  Falkon's yardstick: {theirs:.0f} s: {theirs / seconds:.1f} times ours")
    else:
        theirs, loss = peers.nystroem(problem)
        print(f"  Nystroem pipeline: {theirs:.2f} s, test log loss {loss:.4f}: {theirs / seconds:.1f} times ours")


RACES: dict[str, Callable[[Path], None]] = {name: partial(race_linear, name) for name in LINEAR}
RACES |= {name: partial(race_kernel, name) for name in KERNEL} | {"conll-crf": chunking.race}
RACES |= {"conll-lasso": chunking.race_lasso} | jobs.RACES | scaling.RACES | extras.RACES

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"by default all of: {', '.join(RACES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(RACES):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    for name in arguments.workloads or RACES:
        RACES[name](arguments.data)
