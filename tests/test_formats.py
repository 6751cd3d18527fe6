"""Files of every released format open, and predict what they did when they were written. Never rewrite them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osculate
from command import run

FOLDER = Path(__file__).parent / "formats"
FIRST, SECOND, THIRD = (json.loads((FOLDER / f"predictions{end}.json").read_text()) for end in ("", "-2", "-3"))
TABLES = FIRST["tables"] | SECOND["tables"] | THIRD["tables"]


@pytest.mark.parametrize("name", TABLES)
def test_a_model_of_tables_predicts_alike_in_python_and_the_command_line(name, tmp_path):
    model, rows = osculate.load(FOLDER / name), FOLDER / "rows.csv"
    classifies = hasattr(model, "classes_")
    found = model.predict_proba(pd.read_csv(rows)) if classifies else model.predict(pd.read_csv(rows))
    np.testing.assert_allclose(found, TABLES[name], rtol=1e-9)
    run("predict", FOLDER / name, rows, "-o", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(written.iloc[:, 1:] if classifies else written.squeeze(axis=1), found, rtol=1e-12)


@pytest.mark.parametrize(("number", "expected"), [(1, FIRST), (2, SECOND), (3, THIRD)])
def test_a_crf(number, expected):
    found = osculate.load(FOLDER / f"format-{number}-crf.osc").predict_marginals([FIRST["sequence"]])[0]
    assert list(found) == [pytest.approx(token) for token in expected["marginals"]]


def test_a_neuron_keeps_its_intervals():
    model = osculate.load(FOLDER / "format-3-neuron.osc")
    found = model.predict_interval(pd.read_csv(FOLDER / "rows.csv"), kind="prediction")
    np.testing.assert_allclose(found, THIRD["intervals"], rtol=1e-9)


@pytest.mark.parametrize("name", THIRD["raw"])
def test_a_model_of_text_and_dates(name):
    found = osculate.load(FOLDER / name).predict(pd.read_csv(FOLDER / "raw-rows.csv"))
    np.testing.assert_allclose(found, THIRD["raw"][name], rtol=1e-6)


def test_a_model_of_survival_times():
    found = osculate.load(FOLDER / "format-3-cox.osc").predict_survival(
        pd.read_csv(FOLDER / "rows.csv").dropna(), [2, 9]
    )
    np.testing.assert_allclose(found, THIRD["survival"], rtol=1e-9)
