"""Raw text and raw timestamps, against what a user would make of them by hand.

python benchmarks/raw_columns.py text TRAIN.csv TEST.csv        # with the columns "text" and "y"
python benchmarks/raw_columns.py dates FILE TIMESTAMP TARGET    # CSV or Parquet
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import osculate
from osculate import _native

COMMANDS = {"linear": [], "additive": ["--additive"], "learned kernel": ["--kernel", "auto"]}
# The peer gets our phrases and our weights, and is timed at its defaults too.
VECTORISERS = {"words": {}, "words and pairs": {"ngram_range": (1, 2), "min_df": 3, "sublinear_tf": True}}


def fastest(job: Callable[[], Any]) -> tuple[Any, float]:
    """The best of three runs, or the time of one that is long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 10:
        began = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - began)
    return result, min(times)


def peer(train: str, settings: dict[str, Any]) -> Any:
    rows = pd.read_csv(train, keep_default_na=False)
    search = LogisticRegressionCV(scoring="neg_log_loss", n_jobs=-1)
    return make_pipeline(TfidfVectorizer(**settings), search).fit(rows.text, rows.y)


def text(train: str, test: str) -> None:
    """Times are from the file to the model."""
    held = pd.read_csv(test, keep_default_na=False)
    for name, settings in VECTORISERS.items():
        model, seconds = fastest(partial(peer, train, settings))
        print(f"scikit-learn, {name}: log loss {log_loss(held.y, model.predict_proba(held.text)):.4f}, {seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.osc")
        for name, flags in COMMANDS.items():
            _, seconds = fastest(partial(_native.run, ["osculate", "fit", train, "--target", "y", "-qo", path, *flags]))
            print(f"{name}: log loss {log_loss(held.y, osculate.load(path).predict_proba(held)):.4f}, {seconds:.2f} s")


def by_hand(X: pd.DataFrame, column: str) -> pd.DataFrame:
    """The trend as a number, beside the usual calendar columns."""
    at = X[column].dt
    days = (X[column] - X[column].min()) / pd.Timedelta(days=1)
    return X.assign(**{column: days}, month=at.month, day=at.day, weekday=at.weekday, hour=at.hour + at.minute / 60)


def dates(path: str, column: str, target: str) -> None:
    """The mean squared error with the raw timestamp, over that with columns made by hand."""
    rows = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, parse_dates=[column])
    rows = rows.sort_values(column, ignore_index=True)
    X, y = rows.drop(columns=target), rows[target].to_numpy()
    splits = {"random": np.random.default_rng(0).random(len(y)) < 0.2, "latest": np.arange(len(y)) > 0.8 * len(y)}
    models: dict[str, Any] = {
        "additive": osculate.AdditiveRegressor(),
        "learned kernel": osculate.KernelRegressor(kernel="auto"),
    }
    for split, held in splits.items():
        times = X[column][~held] if split == "latest" else None
        for name, model in models.items():
            raw, made = (
                np.mean((model.fit(table[~held], y[~held], times=times).predict(table[held]) - y[held]) ** 2)
                for table in (X, by_hand(X, column))
            )
            print(f"{split} rows, {name}: raw {raw:.5g}, by hand {made:.5g}, ratio {raw / made:.3f}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs: dict[str, Any] = {"text": text, "dates": dates}
    jobs[sys.argv[1]](*sys.argv[2:])
