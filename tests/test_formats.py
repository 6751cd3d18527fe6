"""Files of every released format open, and predict what they did when they were written. Never rewrite them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osculate

FOLDER = Path(__file__).parent / "formats"
EXPECTED = json.loads((FOLDER / "predictions.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["tables"])
def test_a_model_of_tables_predicts_alike_in_python_and_the_command_line(name, tmp_path):
    model, rows = osculate.load(FOLDER / name), FOLDER / "rows.csv"
    classifies = hasattr(model, "classes_")
    found = model.predict_proba(pd.read_csv(rows)) if classifies else model.predict(pd.read_csv(rows))
    np.testing.assert_allclose(found, EXPECTED["tables"][name], rtol=1e-9)
    command = [sys.executable, "-m", "osculate", "predict", FOLDER / name, rows, "-o", tmp_path / "out.csv"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    written = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(written.iloc[:, 1:] if classifies else written.prediction, found, rtol=1e-12)


def test_a_crf():
    found = osculate.load(FOLDER / "format-1-crf.osc").predict_marginals([EXPECTED["sequence"]])[0]
    assert list(found) == [pytest.approx(token) for token in EXPECTED["marginals"]]
