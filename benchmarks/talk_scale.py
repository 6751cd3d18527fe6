"""Kernel logistic regression at the scale of Bach's talk, on generated tables whose best possible loss is known.

    python benchmarks/talk_scale.py [SHAPE ...] [--plot docs/scale.svg]

Each table is written as Parquet and fitted by the command line. A plot costs several times as much as the fits, since
it needs a far closer optimum and measures every iterate.
"""

import argparse
import json
import math
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.metrics import log_loss

from talk import draw

# The rows and columns of SUSY and HIGGS.
SHAPES = {"smaller": (5_000_000, 18), "larger": (11_000_000, 28)}
TEST_ROWS = 200_000
BATCH_ROWS = 250_000
# The true score is a sum of so many smooth ridges.
RIDGES = 40


def batch(columns: int, rows: int, seed: int) -> tuple[pa.Table, NDArray[np.float64]]:
    """Correlated columns and a label, with each row's true chance."""
    truth, rng = np.random.default_rng(columns), np.random.default_rng([columns, seed])
    mixing = truth.normal(size=(columns, columns)) / np.arange(1, columns + 1)[:, None] ** 0.5
    X = (rng.normal(size=(rows, columns)) @ (mixing / np.linalg.norm(mixing, axis=0))).astype(np.float32)
    ridges = np.tanh(X @ truth.normal(size=(columns, RIDGES)) / columns**0.5 + truth.normal(size=RIDGES))
    chances = expit(0.4 * (ridges * np.roll(ridges, 1, axis=1)) @ truth.normal(size=RIDGES))
    cells = {f"x{column}": X[:, column] for column in range(columns)}
    return pa.table(cells | {"label": (rng.random(rows) < chances).astype(np.int8)}), chances


def write(train: Path, test: Path, rows: int, columns: int) -> float:
    """Returns the test loss of the true chances."""
    table, chances = batch(columns, TEST_ROWS, 0)
    pq.write_table(table, test)
    with pq.ParquetWriter(train, table.schema) as writer:
        for first in range(0, rows, BATCH_ROWS):
            writer.write_table(batch(columns, min(BATCH_ROWS, rows - first), 1 + first)[0])
    return float(log_loss(table["label"], chances))


def run(command: list[Any]) -> tuple[dict[str, Any], float, int]:
    """What it printed, its seconds, and the peak of its resident bytes on Linux."""
    started = time.perf_counter()
    with subprocess.Popen([*map(str, command), "--json"], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read() if process.stdout else b""
        usage = os.wait4(process.pid, 0)[2]
    return json.loads(printed), time.perf_counter() - started, 1024 * usage.ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"by default both of: {', '.join(SHAPES)}")
    parser.add_argument("--plot", type=Path, help="where to draw test error against passes")
    parser.add_argument("--share", type=float, default=1.0, help="of the rows and of the centres, for a trial")
    parser.add_argument("--command", default="osculate", help="how to run the command line")
    arguments = parser.parse_args()

    program, races = shlex.split(arguments.command), {}
    flags = ["--target", "label", "--loss", "logistic", "--kernel", "rbf", "--alpha", "1e-9", "--memory-limit", "8GB"]
    flags += ["--n-centers", str(int(10_000 * arguments.share))]
    for name in arguments.shapes or SHAPES:
        rows, columns = int(SHAPES[name][0] * arguments.share), SHAPES[name][1]
        with tempfile.TemporaryDirectory() as folder:
            train, test, model = (Path(folder, file) for file in ("train.parquet", "test.parquet", "model.osc"))
            best = write(train, test, rows, columns)
            report, seconds, peak = run([*program, "fit", train, *flags, "-o", model])
            loss = run([*program, "evaluate", model, test])[0]["log_loss"]
            print(f"{rows:,} x {columns}: {seconds:.0f} s, {report['passes']:.1f} passes, {peak / 1e9:.1f} GB at most")
            print(f"  {report['status']}, test log loss {loss:.4f}, and the best possible is {best:.4f}", flush=True)
            if arguments.plot:
                race = ["compare", train, "--test", test, "--solvers", "newton", "--tol", "5e-3"]
                races[f"Generated, {columns} columns"] = run([*program, *race, *flags])[0]
    if races:
        passes = max(race["solvers"][0]["passes"] for race in races.values())
        draw(races, math.ceil(passes), arguments.plot)


if __name__ == "__main__":
    main()
