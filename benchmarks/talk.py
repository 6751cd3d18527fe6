"""Redraws the experiment of Bach's talk "Second Order Strikes Back": Gaussian-kernel logistic regression, with test
error and excess against passes, for Newton and the first-order solvers.

    python benchmarks/talk.py DATA -o docs/convergence.svg

DATA holds covtype/covtype.parquet, and folders higgs and susy. Each of those has either the full public file
(HIGGS.csv.gz, SUSY.csv.gz) or a sample (train.parquet and test.parquet, with the class in `label`).
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

# The publishers of HIGGS and SUSY set this many rows aside for testing, at the end of each file.
PUBLIC_TEST_ROWS = 500_000
# Mid-tones, which show on light pages and on dark ones.
INK = "#7d8590"
COLOURS = {
    "newton": "#e5484d",
    "katyusha": "#3b82f6",
    "saga": "#12a594",
    "sag": "#65a30d",
    "svrg": "#a855f7",
    "sgd": "#d98e04",
    "nesterov": "#d6409f",
    "gd": INK,
}
STYLE: dict[Any, Any] = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK),
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 11},
    **{"svg.fonttype": "none", "svg.hashsalt": "osculate"},
}


@dataclass
class Experiment:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    flags: list[str]


def physics(data: Path, name: str, inverse_penalty: float) -> Experiment:
    """C is fixed and not alpha, so that a sample is regularised like the full file."""
    folder, flags = data / name.lower(), ["--gamma", "0.02", "--C", str(inverse_penalty)]
    public = folder / f"{name}.csv.gz"
    if not public.exists():
        train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
        return Experiment(f"{name} sample", train, test, flags)
    table = pd.read_csv(public, header=None, dtype=np.float32)
    table = table.set_axis(["label", *(f"x{number}" for number in range(1, table.shape[1]))], axis=1)
    return Experiment(name, table[:-PUBLIC_TEST_ROWS], table[-PUBLIC_TEST_ROWS:], flags)


def covtype(data: Path) -> Experiment:
    """Class 2 against the rest, on 100,000 random rows."""
    table = pd.read_parquet(data / "covtype/covtype.parquet").astype(float)
    table["label"] = (table.pop("Cover_Type") == 2).astype(int)
    table = table.iloc[np.random.default_rng(0).permutation(len(table))]
    return Experiment(
        "covtype sample", table[:100_000], table[100_000:200_000], ["--gamma", "0.125", "--alpha", "1e-9"]
    )


def affordable_centers(rows: int) -> int:
    """Solvers that draw single rows keep four bytes for each row and centre, which gets a quarter of the memory."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4 // (4 * rows)


def race(experiment: Experiment, arguments: argparse.Namespace) -> dict[str, Any]:
    centers = min(arguments.n_centers, affordable_centers(len(experiment.train)))
    print(f"{experiment.name}: {len(experiment.train):,} rows, {centers:,} centres", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.parquet"), Path(folder, "test.parquet")
        experiment.train.to_parquet(train, index=False)
        experiment.test.to_parquet(test, index=False)
        command = [*shlex.split(arguments.command), "compare", str(train), "--test", str(test), "--json"]
        command += ["--target", "label", "--loss", "logistic", "--kernel", "rbf", "--n-centers", str(centers)]
        command += ["--solvers", arguments.solvers, "--max-passes", str(arguments.max_passes), *experiment.flags]
        standings: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for solver in standings["solvers"]:
        last = f"excess {solver['excess']:.1e} and test error {solver['test_error']:.2%}"
        print(f"  {solver['solver']:9} {last} after {solver['passes']:.0f} passes", flush=True)
    return standings


@mpl.rc_context(STYLE)
def draw(results: dict[str, dict[str, Any]], max_passes: int, output: Path) -> None:
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    panels = figure.subplots(2, len(results), sharex=True, squeeze=False)
    for (name, standings), (errors, excesses) in zip(results.items(), panels.T, strict=True):
        for solver in standings["solvers"]:
            laps, is_newton = pd.DataFrame(solver["history"]), solver["solver"] == "newton"
            style = {
                "color": COLOURS[solver["solver"]],
                "linewidth": 2.4 if is_newton else 1.2,
                "zorder": 2 + is_newton,
            }
            errors.plot(laps["passes"], 100 * laps["test_error"], label=solver["solver"], **style)
            excesses.semilogy(laps["passes"], laps["excess"].clip(lower=1e-9), **style)
        best = 100 * standings["test_error"]
        errors.axhline(best, color=INK, linewidth=0.8, linestyle=":", label="optimum")
        errors.set(title=f"{name}, {standings['rows']:,} rows", ylim=(0.95 * best, max(1.15 * best, 25)))
        excesses.set(xlabel="passes over the data", xlim=(0, max_passes), ylim=(1e-6, 2))
    panels[0, 0].set_ylabel("test error (%)")
    panels[1, 0].set_ylabel("excess objective")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=9, frameon=False)
    figure.savefig(output, transparent=True, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("-o", "--output", type=Path, default=Path("convergence.svg"))
    parser.add_argument("--solvers", default="newton,katyusha,saga,sgd,nesterov,gd")
    parser.add_argument("--max-passes", type=int, default=60)
    parser.add_argument("--n-centers", type=int, default=1000, help="lowered if memory is short")
    parser.add_argument("--command", default="osculate", help="how to run the command line")
    arguments = parser.parse_args()

    loaders = [lambda data: physics(data, "SUSY", 2000), lambda data: physics(data, "HIGGS", 100), covtype]
    experiments = (load(arguments.data) for load in loaders)
    results = {experiment.name: race(experiment, arguments) for experiment in experiments}
    draw(results, arguments.max_passes, arguments.output)


if __name__ == "__main__":
    main()
