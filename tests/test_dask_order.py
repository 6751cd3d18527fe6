"""Rows keep their targets, weights and offsets, in whatever order Dask delivers them."""

from itertools import product

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from osculate import GLMRegressor, LogisticRegression
from sizes import one_in

REORDERINGS = {
    "shuffle": lambda lazy: lazy.shuffle("key"),
    "sort_values": lambda lazy: lazy.sort_values("key"),
    "set_index": lambda lazy: lazy.set_index("key"),
    "merge": lambda lazy: lazy.merge(dd.from_pandas(pd.DataFrame({"key": range(40)}), npartitions=4), on="key"),
    "unseeded": lambda lazy: lazy.map_partitions(lambda part: part.sample(frac=1)),
}
# Whether X, and whether the others, are turned into arrays.
FORMS = {"frames": (False, False), "arrays": (True, True), "mixed": (True, False)}
CASES = one_in(2, product(["threads"], ["shuffle", "sort_values", "set_index", "merge"], FORMS))
CASES += [("threads", "unseeded", "frames")]
CASES += one_in(2, [("cluster", "shuffle", "mixed"), ("cluster", "sort_values", "frames")])


@pytest.fixture(scope="module")
def scheduler(request):
    if request.param == "threads":
        yield
        return
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster):
        yield


@pytest.mark.parametrize(("scheduler", "step", "form"), CASES, indirect=["scheduler"])
def test_reordered_rows_stay_whole(scheduler, rng, step, form):
    table = pd.DataFrame({"key": rng.integers(0, 40, 2000), "a": rng.normal(size=2000), "o": rng.normal(size=2000)})
    # Rows of no weight have a wrong target, so that a stray weight shows too.
    table["w"] = rng.integers(0, 2, 2000).astype(float)
    table["y"] = np.where(table.w > 0, 2 * table.a + table.o, 50)
    table["label"] = (table.a > 0) == (table.w > 0)
    lazy = REORDERINGS[step](dd.from_pandas(table, npartitions=6))
    X = lazy[["a"]].to_dask_array() if FORMS[form][0] else lazy[["a"]]
    y, weight, offset, label, minus = (
        column.to_dask_array() if FORMS[form][1] else column for column in (lazy.y, lazy.w, lazy.o, lazy.label, -lazy.a)
    )
    model = GLMRegressor(alpha=0).fit(X, y, weight, offset)
    assert model.coef_ == pytest.approx([2])
    assert model.score(X, y, weight, offset) == pytest.approx(1)
    assert model.summary(X, y, weight, offset).deviance == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(model.predict(X, 2 * minus).compute(), 0, atol=1e-6)

    local = table[["a"]].to_numpy() if FORMS[form][0] else table[["a"]]
    classifier = LogisticRegression().fit(local, table.label, table.w)
    assert classifier.score(X, label, weight) == classifier.score(local, table.label, table.w) > 0.9


def test_a_target_in_another_order_is_never_matched_by_position(rng):
    table = pd.DataFrame({"a": rng.normal(size=200)}).assign(y=lambda rows: 2 * rows.a)
    shuffled = table.sample(frac=1, random_state=0)
    for X, y in (table, shuffled), (shuffled, table):
        with pytest.raises(ValueError, match="index of y"):
            GLMRegressor(alpha=0).fit(dd.from_pandas(X[["a"]], npartitions=2, sort=False), y.y)
    lazy = dd.from_pandas(shuffled[["a"]], npartitions=2, sort=False)
    assert GLMRegressor(alpha=0).fit(lazy, shuffled.y.to_numpy()).coef_ == pytest.approx([2])
