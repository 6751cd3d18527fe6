"""What `memory_limit` counts. `benchmarks/memory.py` measures the peaks."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from osculate import GLMRegressor


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_vocabularies_of_all_columns_count_together(frame):
    X = frame({name: [f"u{row}" for row in range(5000)] for name in "abcdefgh"})
    model, y = GLMRegressor(alpha=1, memory_limit="10MB", categorical_features=["a"]), np.arange(5000) % 2
    with pytest.raises(MemoryError, match="categories of all columns"):
        model.fit(X, y)
    assert len(model.fit(X[["a"]], y).coef_) == 5000
