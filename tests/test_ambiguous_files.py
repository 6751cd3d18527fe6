"""Files that could be misread in silence are read rightly, or refused with the flag that settles them."""

import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from command import estimates, fit, predict, run, table, write

EXACT = ("--alpha", 0, "--loss", "squared")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_far_timestamps_of_spark_keep_their_year():
    moments = pa.array([datetime.datetime(year, 1, 1) for year in (1500, 2020, 9000)], pa.timestamp("us"))
    rows = pa.table({"at": moments, "y": [1.5, 2.5, 9]})
    pq.write_table(rows, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    fit("a.parquet", *EXACT)
    assert [row["at"][:4] for row in table("predict", "m.osc", "a.parquet", "--keep", "at")] == ["1500", "2020", "9000"]


@pytest.mark.parametrize("path", ["t", "t/*.csv"])
def test_a_table_with_a_log_of_versions_is_refused(path):
    Path("t/_delta_log").mkdir(parents=True)
    write("t/part.csv", ["x,y", "1,2", "2,3"])
    assert "Delta" in fit(path, status=2)


def test_a_column_of_later_parts_is_never_dropped_in_silence():
    Path("t").mkdir()
    write("t/1.csv", ["x,y", "1,2", "2,4"])
    write("t/2.csv", ["x,fee,y", "3,1,6"])
    assert "'fee'" in fit("t", *EXACT, status=2)
    assert "'fees'" in fit("t", *EXACT, "--ignore", "fee,fees", status=2)
    fit("t", *EXACT, "--ignore", "fee")
    assert estimates()["x"] == pytest.approx(2)


def test_a_year_of_two_digits_that_could_be_either_needs_the_flag():
    write("a.csv", ["born,y", *(f"25.03.{year % 100:02},{year}" for year in (1967, 1968, 1999, 2004))])
    assert "--last-year" in fit("a.csv", *EXACT, status=2)
    fit("a.csv", *EXACT, "--last-year", 2010)
    assert predict("a.csv") == pytest.approx([1967, 1968, 1999, 2004], abs=0.01)


def test_a_row_of_totals_is_skipped_and_a_doubtful_one_is_refused():
    rows = ["shop,x,y", *(f"s{x % 2},{x},{2 * x + 1}" for x in range(1, 9))]
    for last in "Total,36,80", ",36,80", "Grand total,,80":
        write("a.csv", [*rows, last])
        assert "totals" in fit("a.csv", *EXACT) and estimates()["x"] == pytest.approx(2)
    write("a.csv", [*rows, "Total,4.5,10"])
    assert "line 10" in fit("a.csv", *EXACT, status=2)
    for answer, count in ("true", 8), ("false", 9):
        done = run("fit", "a.csv", "--target", "y", *EXACT, "--total-row", answer, "--json", "-o", "m.osc")
        assert json.loads(done.stdout)["rows"] == count


def test_amounts_in_two_currencies_are_refused():
    write("a.csv", ["price,y", "$1,1", "$2,2", "3,3"])
    write("b.csv", ["price,y", "$1,1", "€2,2"])
    write("c.csv", ["price", "£2"])
    assert "line 3" in fit("b.csv", *EXACT, status=2)
    fit("a.csv", *EXACT)
    assert "one currency" in run("predict", "m.osc", "c.csv", status=2).stderr


def test_digits_with_leading_zeros_are_codes():
    write("a.csv", ["zip,y", "01,5", "20,0", "30,5"])
    fit("a.csv", *EXACT)
    assert predict("a.csv") == pytest.approx([5, 0, 5])
    fit("a.csv", *EXACT, "--numeric", "zip")
    assert list(estimates()) == ["zip"]


def test_na_beside_classes_like_itself_needs_a_flag():
    write("a.csv", ["x,y", *(f"{x},{['NA', 'EMEA', 'APAC'][x % 3]}" for x in range(12))])
    assert "--not-missing NA" in fit("a.csv", status=2)
    fit("a.csv", "--not-missing", "NA")
    assert "probability_NA" in table("predict", "m.osc", "a.csv")[0]


def test_a_formula_with_no_stored_result_is_refused():
    book = openpyxl.Workbook()
    for row in [("x", "twice", "y"), *((x, f"=2*A{x + 2}", x / 2) for x in range(5))]:
        book.active.append(row)
    book.save("a.xlsx")
    assert "formula" in fit("a.xlsx", *EXACT, status=2)
    fit("a.xlsx", *EXACT, "--ignore", "twice")


def test_one_success_is_not_taken_for_all_the_trials():
    write("a.csv", ["x,n,y", "1,50,0", "2,50,1", "3,50,0"])
    assert "one success" in fit("a.csv", "--trials", "n", status=2)


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_holdout_keeps_copies_together(rng, has_ids):
    X = pd.DataFrame(rng.normal(size=(60, 50))).add_prefix("x").assign(y=rng.normal(size=60))
    copied = pd.concat([X] * 3)
    (copied.assign(name=[f"n{row}" for row in range(180)]) if has_ids else copied).to_csv("a.csv", index=False)
    done = run("fit", "a.csv", "--target", "y", "--alpha", 1e-4, "--holdout", 0.3, "--json", "-o", "m.osc")
    assert json.loads(done.stdout)["test"]["rmse"] > np.std(X.y)
