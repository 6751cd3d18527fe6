"""`osculate fit --cv`"""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit, cross_val_score

from command import fit, predict, run, write


@pytest.fixture
def rows(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"x": rng.normal(size=24), "key": np.arange(24) // 6})
    rows["y"] = rng.normal(rows.x + rows.key)
    rows.to_csv("rows.csv", index=False)
    return rows


def report(*flags, name="rows.csv"):
    return json.loads(run("fit", name, "-o", "m.osc", "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("count", "flag", "splitter"),
    [(24, "--ignore", LeaveOneOut()), (4, "--groups", LeaveOneGroupOut()), (3, "--holdout-last", TimeSeriesSplit(3))],
)
def test_the_folds_are_those_of_scikit_learn(rows, count, flag, splitter):
    if flag == "--holdout-last":
        rows.assign(key=rows.index).to_csv("rows.csv", index=False)
    found = report("--target", "y", "--alpha", 0, "--cv", count, flag, "key")["cv"]
    groups = rows.key if flag == "--groups" else None
    errors = -cross_val_score(
        LinearRegression(), rows[["x"]], rows.y, groups=groups, cv=splitter, scoring="neg_root_mean_squared_error"
    )
    rmse = found["metrics"]["rmse"]
    assert found["folds"] == count and sorted(rmse["values"]) == pytest.approx(sorted(errors))
    assert [rmse["mean"], rmse["sd"]] == pytest.approx([errors.mean(), errors.std(ddof=1)])
    np.testing.assert_allclose(predict("rows.csv"), LinearRegression().fit(rows[["x"]], rows.y).predict(rows[["x"]]))


def test_a_class_of_one_row_is_in_every_fit(rows):
    rows.assign(y=["rare", *["a", "b"] * 11, "a"]).to_csv("rows.csv", index=False)
    assert all(len(metric["values"]) == 3 for metric in report("--target", "y", "--cv", 3)["cv"]["metrics"].values())


def test_copies_stay_together(rng, rows):
    noise = pd.DataFrame(rng.normal(size=(100, 4)), columns=list("abcy"))
    pd.concat([noise] * 4).to_csv("copies.csv", index=False)
    flags = "--target", "y", "--kernel", "rbf", "--gamma", 5, "--alpha", 1e-6, "--centers", "uniform", "--cv", 3
    assert report(*flags, name="copies.csv")["cv"]["metrics"]["rmse"]["mean"] > 0.8


def test_several_targets_sequences_and_mistakes(rows):
    assert report("--target", "y", "--target", "key", "--cv", 2)["targets"]["key"]["cv"]["folds"] == 2
    assert "cross-validation, 3 folds" in run("fit", "rows.csv", "--target", "y", "-o", "m.osc", "--cv", 3).stdout
    write("tags.conll", [line for at in range(9) for line in (f"w{at} O", "Oslo B-LOC", "")])
    assert report("--loss", "crf", "--cv", 3, name="tags.conll")["cv"]["metrics"]["f1"]["values"] == [1, 1, 1]
    assert "too few" in fit("rows.csv", "--cv", 5, "--groups", "key", status=2)
    assert "at least 2" in fit("rows.csv", "--cv", 1, status=2)
