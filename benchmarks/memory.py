"""Peak memory against the limit, over a grid of shapes, on Linux. It exits with 1 if any run passes its limit.

    python benchmarks/memory.py [--shapes tall wide] [--limits 100 150] [--command target/release/osculate]

For the command the figure is the peak resident memory of the whole process. For a Python estimator it is the rise above
the resident memory before `fit`. A run that is refused is within its limit if it stopped in time.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import dump_svmlight_file

import osculate
from measure import extra_bytes

# A child's peak starts at its parent's, so the command is started from a process far smaller than this one.
LAUNCHER = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), 1024 * usage.ru_maxrss)
"""
# A fit has reached its peak long before this many steps.
STEPS = 10
ENDINGS = {0: "ran", 2: "refused", 3: "ran"}


def table(rows: int, numbers: int = 0, levels: tuple[int, ...] = (), classes: int = 2) -> pd.DataFrame:
    """Columns of numbers x0, x1, ..., columns c0, c1, ... with these many levels, and a target y."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, numbers)).round(4)
    frame = pd.DataFrame(X, columns=[f"x{at}" for at in range(numbers)])
    texts = {
        f"c{at}": np.char.add("level", (rng.permutation(rows) % count).astype(str)) for at, count in enumerate(levels)
    }
    ranks = np.argsort(np.argsort(X[:, :3].sum(axis=1) + rng.normal(size=rows)))
    return pd.concat([frame, pd.DataFrame(texts | {"y": ranks * classes // rows})], axis=1)


def write(frame: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)
    elif path.suffix == ".conll":
        ends = np.where(np.arange(len(frame)) % 20 == 19, "\n\n", "\n")
        path.write_text("".join(frame.astype(str).agg(" ".join, axis=1) + ends))
    elif path.suffix == ".svm":
        dump_svmlight_file(frame.drop(columns="y").to_numpy(), frame.y, str(path), zero_based=False)
    else:
        frame.to_parquet(path, compression="zstd" if path.suffix == ".zstd" else "snappy", row_group_size=len(frame))


@dataclass
class Shape:
    make: Callable[[], pd.DataFrame]
    suffix: str = ".parquet"
    flags: str = "--alpha 0.01"
    # Those of the Python estimator. None for a shape that only concerns files.
    settings: dict[str, Any] | None = field(default_factory=lambda: {"alpha": 0.01})
    estimator: str = "LogisticRegression"


SHAPES = {
    "tall": Shape(lambda: table(1_000_000, 10), ".csv", "--alpha 0.01 --holdout 0.2"),
    "tall-libsvm": Shape(lambda: table(100_000, 30), ".svm", settings=None),
    "row-group": Shape(lambda: table(200_000, 60), settings=None),
    "wide": Shape(lambda: table(300, 20_000)),
    "wide-zstd": Shape(lambda: table(300, 5_000), ".zstd", settings=None),
    "wide-csv": Shape(lambda: table(300, 20_000), ".csv", settings=None),
    "levels": Shape(lambda: table(400_000, 2, (200_000,)), ".csv"),
    "levels-together": Shape(lambda: table(100_000, 2, (50_000,) * 20)),
    "crosses": Shape(lambda: table(600_000, 2, (3000, 3000)), flags="--alpha 0.01 --cross c0:c1", settings=None),
    "classes": Shape(lambda: table(60_000, 2, classes=500), ".csv", "--alpha 0.01 --loss softmax --holdout 0.2"),
    "hashed": Shape(lambda: table(100_000, 2, (50_000,) * 40), ".csv", "--alpha 0.01 --hash-bits 18", None),
    "kernel": Shape(
        lambda: table(20_000, 10),
        flags="--kernel rbf --n-centers 1000 --alpha 0.001",
        settings={"n_centers": 1000, "alpha": 0.001},
        estimator="KernelClassifier",
    ),
    "kernel-default": Shape(lambda: table(30_000, 10), flags="--kernel rbf", settings={}, estimator="KernelClassifier"),
    "kernel-wide": Shape(lambda: table(4000, 800), flags="--kernel rbf --alpha 0.001", settings=None),
    "learned-kernel": Shape(
        lambda: table(8000, 6, (30,)), flags="--kernel auto", settings={"kernel": "auto"}, estimator="KernelClassifier"
    ),
    "additive": Shape(lambda: table(30_000, 6, (30,)), flags="--additive", settings={}, estimator="AdditiveClassifier"),
    "sequences": Shape(lambda: table(200_000, 0, (40_000, 40), classes=5), ".conll", "--loss crf", None),
    "long-words": Shape(lambda: table(20_000, 0, (20_000,)).astype(str) * 60, ".conll", "--loss crf", None),
    "lasso": Shape(
        lambda: table(3000, 1500), flags="--alpha 0.01 --l1-ratio 1", settings={"alpha": 0.01, "l1_ratio": 1}
    ),
    "auto": Shape(lambda: table(5000, 500), flags="--alpha auto", settings={"alpha": "auto"}),
}


def run_command(command: list[str]) -> tuple[str, int]:
    launched = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True, text=True, check=True
    )
    status, peak = map(int, launched.stdout.split())
    if status not in ENDINGS:
        raise RuntimeError(f"{shlex.join(command)} failed: {launched.stderr}")
    return ENDINGS[status], peak


def run_estimator(name: str, limit: int) -> tuple[str, int]:
    shape, ending = SHAPES[name], ["ran"]
    X = shape.make()
    y = X.pop("y")
    estimator = getattr(osculate, shape.estimator)(**shape.settings or {}, memory_limit=limit, max_iter=STEPS)

    def fit() -> None:
        try:
            estimator.fit(X, y)
        except MemoryError:
            ending[0] = "refused"

    warnings.simplefilter("ignore")
    rise = extra_bytes(fit)
    return ending[0], rise


def measure(name: str, limit: int, data: Path, command: list[str], python: bool) -> dict[str, tuple[str, int]]:
    shape, model, bound = SHAPES[name], str(data.with_suffix(".osc")), ["--memory-limit", str(limit)]
    flags = [*shape.flags.split(), *([] if shape.suffix in (".svm", ".conll") else ["--target", "y"])]
    runs = {"fit": run_command([*command, "fit", str(data), *flags, "--max-iter", str(STEPS), "-o", model, *bound])}
    if runs["fit"][0] == "ran":
        runs |= {job: run_command([*command, job, model, str(data), *bound]) for job in ("predict", "evaluate")}
    if python and shape.settings is not None:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            runs["python"] = fresh.submit(run_estimator, name, limit).result()
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--limits", nargs="+", type=int, default=[45, 70, 150, 400], metavar="MB")
    parser.add_argument("--command", type=shlex.split, default=[sys.executable, "-m", "osculate"])
    parser.add_argument("--no-python", action="store_true", help="leave out the Python estimators")
    arguments, overshoots = parser.parse_args(), 0
    for name in arguments.shapes:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, name + SHAPES[name].suffix)
            write(SHAPES[name].make(), data)
            for megabytes in arguments.limits:
                limit, cells = megabytes * 10**6, []
                for job, (ending, peak) in measure(
                    name, limit, data, arguments.command, not arguments.no_python
                ).items():
                    overshoots += peak > limit
                    cells.append(f"{job} {ending} {peak / 1e6:.0f}{' OVER' if peak > limit else ''}".ljust(22))
                print(f"{name:<16}{megabytes:>5} MB   {''.join(cells)}".rstrip(), flush=True)
    return int(overshoots > 0)


if __name__ == "__main__":
    sys.exit(main())
