"""Writes a made-up table of motor policies as CSV, for the manual's page on tariffs.

python examples/policies.py > policies.csv
"""

import sys

import numpy as np
import pandas as pd

REGIONS = {"capital": 0.35, "coast": 0.0, "east": 0.0, "hills": -0.3, "north": 0.0, "west": -0.3}
NEVER = 999


def policies(count: int = 40_000, seed: int = 0) -> pd.DataFrame:
    """Young drivers, strong cars and a recent claim raise the rate of claims. Strong cars also cost more to mend."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": np.round(18 + 70 * rng.beta(1.8, 2.8, count)).astype(int)})
    table["power"] = np.round(rng.lognormal(4.3, 0.35, count)).astype(int)
    table["region"] = rng.choice(list(REGIONS), count, p=[0.2, 0.3, 0.15, 0.1, 0.15, 0.1])
    table["months_since_claim"] = np.where(rng.random(count) < 0.6, NEVER, rng.integers(0, 120, count))
    table["years"] = np.minimum(rng.uniform(0.05, 1.8, count), 1).round(2)

    history = np.where(table.months_since_claim == NEVER, 0.0, 0.8 * np.exp(-table.months_since_claim / 40) - 0.3)
    strength = np.log(table.power / 75)
    score = -1.9 + np.exp((18 - table.age) / 8) + 0.5 * strength + table.region.map(REGIONS) + history
    table["claims"] = rng.poisson(table.years * np.exp(score))
    shape = 2 * np.maximum(table.claims, 1)
    table["mean_claim"] = (rng.gamma(shape, 1500 * np.exp(0.6 * strength) / shape) * (table.claims > 0)).round(2)
    return table


if __name__ == "__main__":
    policies().to_csv(sys.stdout, index=False)
