"""What a short tariff or a monotone scorecard loses against the smooth model, on rows that neither has seen.

    python benchmarks/tariffs.py DATA [SPLITS]

Each split holds out a random quarter of the rows.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import train_test_split

from osculate import AdditiveClassifier, AdditiveRegressor

# For each short model: its lines, and its test loss over the smooth model's.
Results = dict[str, tuple[int, float]]


def tariff(table: pd.DataFrame, claims: str, exposure: str, seed: int) -> Results:
    X, later, y, actual = train_test_split(table.drop(columns=claims), table[claims], random_state=seed)
    smooth = AdditiveRegressor(loss="poisson", exposure_column=exposure).fit(X, y)
    least = mean_poisson_deviance(actual, smooth.predict(later))
    models = {"smooth": smooth, "banded": smooth.banded(X, y), "8 bands": smooth.banded(X, y, bands=8)}
    return {
        name: (len(model.to_table()), mean_poisson_deviance(actual, model.predict(later)) / least)
        for name, model in models.items()
    }


def french(data: Path, seed: int) -> Results:
    table = pd.read_parquet(data / "fremtpl2/fremtpl2.parquet").drop(columns="ClaimAmount")
    return tariff(table, "ClaimNb", "Exposure", seed)


def belgian(data: Path, seed: int) -> Results:
    table = pd.read_parquet(data / "bemtpl97/bemtpl97.parquet").astype({"fleet": "category"})
    return tariff(table, "target", "exposure", seed)


def heloc(data: Path, seed: int) -> Results:
    """Each column is made monotone the way that its ordinary values are correlated with the target."""
    table = pd.read_parquet(data / "tables/heloc.parquet")
    X, later, y, actual = train_test_split(table.iloc[:, :-1], table.iloc[:, -1], random_state=seed)
    free = AdditiveClassifier(special={name: [-7, -8, -9] for name in X}).fit(X, y)
    trends = X.where(X >= 0).corrwith((y == free.classes_[1]) * 1.0, method="spearman")
    ways = {name: "increasing" if trend > 0 else "decreasing" for name, trend in trends.items()}
    monotone = clone(free).set_params(monotone=ways).fit(X, y)
    least = log_loss(actual, free.predict_proba(later))
    models = {"smooth": free, "monotone": monotone, "monotone, banded": monotone.banded(X, y)}
    return {
        name: (len(model.to_table()), log_loss(actual, model.predict_proba(later)) / least)
        for name, model in models.items()
    }


def report(job: Callable[[Path, int], Results], data: Path, splits: int) -> None:
    found = [job(data, seed) for seed in range(splits)]
    for name in found[0]:
        lines, ratios = np.transpose([each[name] for each in found])
        losses = f"mean {ratios.mean() - 1:+.2%}, from {ratios.min() - 1:+.2%} to {ratios.max() - 1:+.2%}"
        print(f"{job.__name__:8} {name:17} {lines.min():5.0f} to {lines.max():5.0f} lines  {losses}", flush=True)


if __name__ == "__main__":
    for job in (french, belgian, heloc):
        report(job, Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 16)
