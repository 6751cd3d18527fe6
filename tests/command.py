"""The command line, run in this process's folder."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import osculate

PACKAGE = Path(osculate.__file__).resolve().parent
# The built program starts in milliseconds, where `python -m` first imports scikit-learn.
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", PACKAGE.parents[1] / "target")).resolve() / "debug" / "osculate"
PROGRAM = [BUILT] if BUILT.exists() else [sys.executable, "-m", "osculate"]


def run(*arguments, status=0):
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True, env=environment)
    assert status in (done.returncode, None), done.stderr
    return done


def write(name, lines, encoding="utf-8"):
    Path(name).write_text("\n".join(lines) + "\n", encoding=encoding)


def fit(name, *flags, target="y", status=0):
    """Saves m.osc, and returns what was said."""
    return run("fit", name, "--target", target, "-o", "m.osc", *flags, status=status).stderr


def table(*arguments):
    return list(csv.DictReader(io.StringIO(run(*arguments).stdout)))


def predict(name, *flags, model="m.osc"):
    return np.array([float(row["prediction"]) for row in table("predict", model, name, *flags)])


def estimates():
    terms = table("inspect", "m.osc", "--csv")
    return {term["column"] + (f"[{term['level']}]" if term["level"] else ""): float(term["estimate"]) for term in terms}
