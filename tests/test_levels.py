"""A level has one meaning however it is spelt, and a label is kept as it is written."""

import datetime
import unicodedata
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import osculate
from command import estimates, fit, predict, run, table, write

JOINED, APART = (unicodedata.normalize(form, "Orléans") for form in ("NFC", "NFD"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_spellings_in_training_are_one_level_with_the_first_name():
    cells = [JOINED, APART, f"{JOINED} ", "True", "true", "", None, "NA", "7.0", "7"]
    y = [1, 2, 3, 10, 20, 100, 200, 50, 6, 8]
    model = osculate.GLMRegressor(missing="fill", fit_intercept=False).fit(pd.DataFrame({"g": cells}), y)
    expected = {"g[7]": 7, "g[NA]": 50, f"g[{JOINED}]": 2, "g[True]": 15, "g[missing]": 150}
    assert dict(zip(model.coef_names_, model.coef_, strict=True)) == pytest.approx(expected)
    assert model.predict(pd.DataFrame({"g": ["TRUE", "N/A", " NA"]})) == pytest.approx([15, 150, 50])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("flags", [(), ("--hash-bits", 16)])
def test_crosses_and_hashing_match_each_part_by_its_meaning(flags):
    write("a.csv", ["g,h,y", f"{JOINED},true,1", f"{JOINED},false,2", ",true,4", ",false,8"])
    fit("a.csv", "--categorical", "h", "--cross", "g:h", "--alpha", 1e-9, "--loss", "squared", *flags)
    rows = pd.DataFrame({"g": [APART, f" {JOINED}", "NA", ""], "h": [True, False, True, False]})
    assert osculate.load("m.osc").predict(rows) == pytest.approx([1, 2, 4, 8])


def test_a_reference_may_be_typed_in_another_spelling():
    write("a.csv", ["g,y"] + [f"{APART},1", "Lyon,3"] * 2)
    fit("a.csv", "--alpha", 0, "--loss", "squared", "--reference", f"g={JOINED}")
    assert estimates()["g[Lyon]"] == pytest.approx(2)


def test_text_labels_stay_apart_and_a_new_spelling_finds_its_class():
    labels = ["1", "1.0", JOINED] * 4
    X = pd.DataFrame({"g": list("abc") * 4})
    model = osculate.LogisticRegression().fit(X, labels)
    assert model.classes_.tolist() == labels[:3] and model.predict(X).tolist() == labels
    X.assign(y=labels).to_csv("a.csv", index=False)
    fit("a.csv", "--alpha", 0.01, "--categorical", "y")
    assert [row["prediction"] for row in table("predict", "m.osc", "a.csv")] == labels
    write("b.csv", ["g,y", "b,1.0", f"c,{APART}", "c,Orleans"])
    said = run("evaluate", "m.osc", "b.csv")
    assert "1 row had a label not seen in training (such as 'Orleans')" in said.stderr and "0.66667" in said.stdout
    fit("a.csv", "--alpha", 0.01, "--positive", "1", "--categorical", "y")
    assert [row["prediction"] for row in table("predict", "m.osc", "a.csv")][:3] == ["1", "not 1", "not 1"]


def test_a_model_of_format_1_learns_no_new_spellings_even_when_saved_again():
    old = Path(__file__).parent / "formats"
    model, rows = osculate.load(old / "format-1-hashed.osc"), pd.read_csv(old / "rows.csv")
    model.save("m.osc")
    text = [name for name in model.feature_names_in_ if not pd.api.types.is_numeric_dtype(rows[name])]
    padded = rows.assign(**{text[0]: rows[text[0]] + " "})
    # That release hashed the padding with the level.
    assert not np.allclose(model.decision_function(padded), model.decision_function(rows))
    assert osculate.load("m.osc").decision_function(padded) == pytest.approx(model.decision_function(padded))


def test_a_level_named_like_a_missing_cell_survives_a_text_file():
    osculate.GLMRegressor(missing="fill").fit(pd.DataFrame({"g": ["NA  ", "EU  ", None] * 2}), [1, 2, 4] * 2).save(
        "m.osc"
    )
    write("a.csv", ["g,note", "NA,a", "EU,b", "null,c"])
    assert predict("a.csv") == pytest.approx([1, 2, 4])


@pytest.mark.parametrize("formula", ["factor(g)", "x:g", 'I(g == "NA") + g'])
def test_so_does_one_inside_a_formula(formula):
    rows = pd.DataFrame({"g": ["NA", "EU", None] * 2, "x": 1.0})
    osculate.GLMRegressor(formula=formula, missing="fill").fit(rows, [1, 2, 4] * 2).save("m.osc")
    write("a.csv", ["g,x", "NA,1", "EU,1", "null,1"])
    assert predict("a.csv") == pytest.approx([1, 2, 4])


@pytest.mark.parametrize("values", [[True, False], [Decimal("1.5"), Decimal(2)], np.float16([1.5, 2])])
def test_parquet_dictionaries_of_any_type(values):
    column = pa.DictionaryArray.from_arrays([0, 1, 0, 1], pa.array(values))
    pq.write_table(pa.table({"g": column, "y": [1.0, 3, 1, 3]}), "a.parquet")
    fit("a.parquet", "--alpha", 1e-9, "--loss", "squared")
    assert len(estimates()) == 2 and predict("a.parquet") == pytest.approx([1, 3, 1, 3])


def test_a_decimal_comma_in_a_level_merges_nothing_in_training():
    cells = ["1", "1,0", "1,000", "2,5"]
    model = osculate.GLMRegressor(categorical_features=["g"]).fit(pd.DataFrame({"g": cells}), [1, 2, 3, 4])
    assert model.predict(pd.DataFrame({"g": [*cells, " 1,0", "2.5"]})) == pytest.approx([1, 2, 3, 4, 2, 4])


def test_a_time_of_day_is_one_level_however_it_is_stored():
    times = [datetime.time(8, 30), datetime.time(17, 0)] * 5
    model = osculate.GLMRegressor(alpha=0, categorical_features=["t"]).fit(pd.DataFrame({"t": times}), [1.0, 3.0] * 5)
    assert model.predict(pd.DataFrame({"t": ["8:30", "17:00:00"]})) == pytest.approx([1, 3])


def test_text_is_read_as_a_duration_only_with_its_unit():
    model = osculate.GLMRegressor(alpha=0).fit(pd.DataFrame({"t": pd.to_timedelta([6, 12, 18], "h")}), [1.0, 2, 3])
    assert model.predict(pd.DataFrame({"t": ["6:00", "1 day"]})) == pytest.approx([1, 4])
    with pytest.raises(ValueError, match="has no unit"):
        model.predict(pd.DataFrame({"t": ["830"]}))
    with pytest.raises(ValueError, match="data frame"):
        model.predict(np.array([[830.0]]))


def test_a_kernel_does_not_take_an_unseen_level_for_the_reference():
    X = pd.DataFrame({"g": list("abc") * 20})
    model = osculate.KernelRegressor(reference={"g": "a"}, alpha=1e-4).fit(X, [9.0, 0, 0] * 20)
    with pytest.warns(UserWarning, match="unseen"):
        assert model.predict(pd.DataFrame({"g": ["z"]})) == pytest.approx([3], abs=0.5)
