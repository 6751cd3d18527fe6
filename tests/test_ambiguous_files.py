"""Files that could be misread in silence are read rightly, or refused with the flag that settles them."""

import datetime
import json
from decimal import Decimal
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
    for last in ["Total,36,80"], ["Grand total,,80"], ["Total,36,80", "Average,4.5,10"], [",Total,80"]:
        write("a.csv", [*rows, *last])
        assert "totals" in fit("a.csv", *EXACT) and estimates()["x"] == pytest.approx(2)
    write("a.csv", [*rows, ",36,80"])
    assert "--total-row" in fit("a.csv", *EXACT, status=2)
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


def test_no_row_of_data_is_taken_for_totals():
    brands = ["Total", "Shell", "Esso"]
    write("a.csv", ["brand,u,v,y", *(f"{brands[x % 3]},{x},{x * x},{x % 5}.5" for x in range(30))])
    fit("a.csv", *EXACT)
    write("b.csv", ["brand,u,v", "Esso,1,2", "Esso,1,2", "Shell,1,2", "Total,3,6"])
    assert len(predict("b.csv")) == 4
    write("c.csv", ["x,y", "1,2", "2,4", "Total,1", "3,6"])
    assert "line 4" in fit("c.csv", *EXACT, status=2)


def test_a_test_file_keeps_its_last_row_when_the_training_file_has_totals():
    write("a.csv", ["x,y", "1,2", "2,4", "3,6", "all,12"])
    write("b.csv", ["x,y", "1,2", "2,14"])
    flags = ("--total-row", "true", "--test", "b.csv", "--json", "-o", "m.osc")
    done = run("fit", "a.csv", "--target", "y", *EXACT, *flags)
    assert json.loads(done.stdout)["test"]["rmse"] == pytest.approx(np.sqrt(50))


def test_durations_and_plain_numbers_never_mix():
    write("timed.csv", ["t,y", "06:00,1", "12:00,2", "18:00,3"])
    write("plain.csv", ["t,y", *(f"{x},{x}.5" for x in range(1, 9))])
    write("mixed.csv", ["t,y", "06:00,1", "12:00,2", "830,3"])
    assert "no unit" in fit("mixed.csv", *EXACT, status=2)
    for trained, scored in ("timed.csv", "plain.csv"), ("plain.csv", "timed.csv"):
        fit(trained, *EXACT)
        assert "'t'" in run("predict", "m.osc", scored, status=2).stderr


def test_spans_with_other_units_are_categories():
    write("a.csv", ["term,y", *["7 days,1", "14 days,5", "30 days,2", "1 year,9"] * 2])
    fit("a.csv", *EXACT)
    assert predict("a.csv")[:4] == pytest.approx([1, 5, 2, 9])


def test_classes_keep_their_leading_zeros():
    write("a.csv", ["x,y", *(f"{x},{['01', '1', '010', '10'][x % 4]}" for x in range(16))])
    fit("a.csv")
    assert {"probability_01", "probability_1", "probability_010"} < set(table("predict", "m.osc", "a.csv")[0])


def test_an_ordered_category_of_numbers_is_not_ordered_by_its_rows(rng):
    x = rng.normal(size=200)
    grades = np.digitize(x + rng.logistic(size=200), [-1, 1])
    grades[:3] = 1, 2, 0
    pd.DataFrame({"x": x, "y": pd.Categorical(grades, ordered=True)}).to_parquet("a.parquet")
    pd.DataFrame({"x": x, "y": grades}).to_parquet("b.parquet")
    found = []
    for name in "a.parquet", "b.parquet":
        fit(name, "--loss", "ordinal", "--alpha", 0)
        found.append(estimates()["x"])
    assert found[0] == pytest.approx(found[1])


def test_kept_columns_come_out_of_parquet_as_they_went_in():
    keys = {
        "moment": pa.array([1_600_000_000_000_000_001, 0, None], pa.timestamp("ns")),
        "zoned": pa.array([1_600_000_000_000_001, -1, None], pa.timestamp("us", "UTC")),
        "day": pa.array([0, 19_000, None], pa.date32()),
        "single": pa.array([0.1, 2, None], pa.float32()),
        "unsigned": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "amount": pa.array([Decimal("-0.50"), Decimal("1234567890123456789.01"), None], pa.decimal128(25, 2)),
    }
    pq.write_table(pa.table(keys | {"x": [1.0, 2, 3], "y": [1.0, 2, 4]}), "a.parquet")
    fit("a.parquet", *EXACT, "--ignore", ",".join(keys))
    run("predict", "m.osc", "a.parquet", "--keep", ",".join(keys), "-o", "b.parquet")
    assert pq.read_table("b.parquet", columns=list(keys)).equals(pa.table(keys))


def test_a_holdout_of_copied_rows_gives_a_rare_class_its_share(rng):
    X = pd.DataFrame(rng.normal(size=(100, 3))).add_prefix("x").assign(y=np.where(np.arange(100) < 4, "rare", "usual"))
    pd.concat([X] * 3).to_csv("a.csv", index=False)
    for seed in range(4):
        done = run("fit", "a.csv", "--target", "y", "--holdout", 0.25, "--seed", seed, "--json", "-o", "m.osc")
        assert sorted(np.sum(json.loads(done.stdout)["test"]["confusion_matrix"], axis=1)) == [3, 72]
