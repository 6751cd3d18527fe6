"""The manual's ways from a file to SQL, and from policies to a tariff."""

import os
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import osculate
from rating import look_up

ROOT = Path(__file__).parents[1]


def run_commands(page, folder):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    (folder / "examples").symlink_to(ROOT / "examples")
    script = 'set -e; python() { "$PYTHON" "$@"; }; osculate() { python -m osculate "$@"; }\n' + "".join(blocks)
    settings = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(Path(osculate.__file__).resolve().parents[1])}
    return subprocess.run(["bash", "-c", script], cwd=folder, env=settings, check=True, capture_output=True).stdout


def test_the_commands_run_and_the_sql_gives_their_predictions(tmp_path):
    assert b"95% interval" in run_commands("deploying.md", tmp_path)
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE tumours AS FROM read_csv(?)", [str(tmp_path / "test.csv")])
        scored = connection.execute((tmp_path / "score.sql").read_text()).df()
    expected = pd.read_csv(tmp_path / "scores.csv")
    pd.testing.assert_frame_equal(scored, expected[list(scored)], check_dtype=False, rtol=0, atol=1e-9)
    assert expected.reason_1.str.startswith("s(worst_").all()


def test_the_tariff_is_short_and_gives_the_expected_cost(tmp_path):
    assert b"95% interval" in run_commands("tariffs.md", tmp_path)
    tariff, later = pd.read_csv(tmp_path / "tariff.csv", dtype={"level": str}), pd.read_csv(tmp_path / "test.csv")
    frequency, severity = (osculate.load(tmp_path / name) for name in ("frequency.osc", "severity.osc"))
    costs = frequency.predict(later[frequency.feature_names_in_]) * severity.predict(later[severity.feature_names_in_])
    points = look_up(tariff.astype(object).where(tariff.notna(), None).to_dict("records"), later)[0]
    np.testing.assert_allclose(np.exp(points) * later.years, costs, rtol=1e-9)
    assert len(tariff) < 40 and tariff.query("level == 'coast'").factor.item() == 1
    assert list(tariff.query("variable == 'age'").lower.dropna()) == [21, 25, 30, 40, 60]
