"""Medical spending, a fifth of it zero: a ReLU neuron beside least squares and a Tweedie GLM.

    python examples/zero_heavy_spending.py spending.parquet

The table is the RAND Health Insurance Experiment (Cameron and Trivedi, "Microeconometrics"), with the target `meddol`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from osculate import GLMRegressor, NeuronRegressor

MODELS = {
    "least squares": GLMRegressor(missing="fill"),
    "Tweedie GLM": GLMRegressor(loss="tweedie", missing="fill"),
    "ReLU neuron": NeuronRegressor(missing="fill"),
}


def held_out_errors(table: pd.DataFrame, corrupted_share: float) -> pd.DataFrame:
    """Five-fold errors against the true labels, with a share of the training labels set to a million dollars."""
    X, y = table.drop(columns=["meddol", "mdvis"]), table["meddol"].to_numpy()
    seen = np.where(np.random.default_rng(0).random(len(y)) < corrupted_share, 1e6, y)
    errors = pd.DataFrame(0.0, index=range(len(y)), columns=list(MODELS))
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        for name, model in MODELS.items():
            errors.loc[test, name] = model.fit(X.iloc[train], seen[train]).predict(X.iloc[test]) - y[test]
    return pd.DataFrame({"RMSE": (errors**2).mean() ** 0.5, "MAE": errors.abs().mean()})


if __name__ == "__main__":
    warnings.simplefilter("once")
    for share in (0.0, 0.005):
        print(f"\n{share:.1%} of the training labels corrupted")
        print(held_out_errors(pd.read_parquet(sys.argv[1]), share).round(1))
