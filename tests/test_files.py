"""Ordinary exports are read, and `predict` reads a file as `fit` did."""

import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

import osculate
from command import estimates, fit, predict, run, table, write

EXACT = ("--alpha", 0, "--loss", "squared")
XS = [1250, 3375, 2125, 9875, 4625, 7001]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_decimal_mark_is_remembered_until_a_file_shows_another():
    write("a.tsv", ["x\ty"] + [f"{x // 1000}.{x % 1000:03d}\t{x // 100},{x % 100:02d}" for x in XS])
    fit("a.tsv", *EXACT)
    write("same.tsv", ["x\tnote", "1.500\ta"])
    write("other.tsv", ["x\tnote", "1.500\ta", "2.5\tb"])
    write("unclear.csv", ["x,note", "1.500,a"])
    assert predict("same.tsv") == pytest.approx([15])
    assert predict("other.tsv") == pytest.approx([0.015, 0.025])
    assert "--decimal" in run("predict", "m.osc", "unclear.csv", status=2).stderr
    assert predict("same.tsv", "--decimal", ".") == pytest.approx([0.015])


def test_an_order_of_dates_that_was_inferred_is_remembered():
    write("a.csv", ["day,y"] + [f"{day:02d}/01/2020,{day}" for day in (3, 14, 25, 8)])
    fit("a.csv", *EXACT)
    write("b.csv", ["day,note", "01/02/2020,a"])
    write("c.csv", ["day,note", "01/02/2020,a", "01/20/2020,b"])
    assert predict("b.csv") == pytest.approx([32])
    assert predict("c.csv") == pytest.approx([2, 20])


@pytest.mark.parametrize(
    ("flags", "header", "row"),
    [
        (("--delimiter", "space"), "y x\tname", "{y} {x}\tcar"),
        (("--decimal", "."), "y,x", '{y},"{x:,}"'),
    ],
)
def test_flags_are_remembered_but_do_not_spoil_a_plain_file(flags, header, row):
    write("a.txt", [header] + [row.format(x=x, y=2 * x) for x in XS], "cp1252")
    fit("a.txt", *EXACT, *flags)
    write("plain.csv", ["x,name,°C", "5,car,1"])
    assert predict("a.txt") == pytest.approx(2 * np.array(XS))
    assert predict("plain.csv") == pytest.approx([10])


def test_a_remembered_encoding_garbles_nothing_in_silence():
    rows = ["y,town,x"] + [f"{10 * (x % 2) + x},{'Köln' if x % 2 else 'Bonn'},{x}" for x in range(8)]
    write("a.csv", rows, "cp1252")
    fit("a.csv", *EXACT, "--encoding", "windows-1252")
    for name, encoding in [("same.csv", "cp1252"), ("marked.csv", "utf-8-sig"), ("plain.csv", "utf-8")]:
        write(name, ["y,town,x", "1,Kiel,1", "11,Köln,1"], encoding)
    for name, *flags in [("same.csv",), ("marked.csv",), ("plain.csv", "--encoding", "utf-8")]:
        assert predict(name, *flags) == pytest.approx([6, 11])
    for command in ("predict", "evaluate"):
        said = run(command, "m.osc", "plain.csv", status=2).stderr
        assert "column 'town'" in said and "KÃ¶ln" in said and "--encoding" in said
    # Once the encoding is known, a new level is only a new level.
    write("new.csv", ["town,x", "Jülich,1"], "cp1252")
    assert "--encoding" in run("predict", "m.osc", "new.csv", status=2).stderr
    assert predict("new.csv", "--encoding", "windows-1252") == pytest.approx([6])


def test_a_remembered_encoding_garbles_no_hashed_level_and_no_kept_cell():
    write("a.csv", ["y,town"] + ["0,Bonn", "9,Köln"] * 4, "cp1252")
    fit("a.csv", "--encoding", "windows-1252", "--hash-bits", 8)
    write("towns.csv", ["y,town", "9,Köln"], "utf-8")
    write("names.csv", ["name,town", "José,Bonn"], "utf-8")
    for command, *rest in [
        ("predict", "towns.csv"),
        ("evaluate", "towns.csv"),
        ("predict", "names.csv", "--keep", "name"),
    ]:
        assert "--encoding" in run(command, "m.osc", *rest, status=2).stderr
    assert "José" in run("predict", "m.osc", "names.csv", "--keep", "name", "--encoding", "utf-8").stdout


def test_a_remembered_encoding_is_blamed_for_lost_columns_and_labels():
    lines = ["y,°C"] + [f"{'süß' if x % 3 else 'herb'},{x}" for x in range(9)]
    write("a.csv", lines, "cp1252")
    fit("a.csv", "--encoding", "windows-1252", "--alpha", 1)
    write("plain.csv", lines)
    assert "--encoding" in run("predict", "m.osc", "plain.csv", status=2).stderr
    Path("labels.csv").write_bytes("y,°C\n".encode("cp1252") + "süß,1\n".encode())
    assert "--encoding" in run("evaluate", "m.osc", "labels.csv", status=2).stderr


def test_a_header_of_numbers_and_the_sheet_are_remembered():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"5": [0, 0], "7": [0, 0]}).to_excel(book, sheet_name="old", index=False)
        pd.DataFrame({"5": XS, "7": np.multiply(XS, 2)}).to_excel(book, sheet_name="new", index=False)
    fit("a.xlsx", *EXACT, "--sheet", "new", "--header", target="7")
    assert predict("a.xlsx") == pytest.approx(2 * np.array(XS))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"x" "y"', '"car {i}" {x} {y}'),
        ("x\ty", "{i}\t{x}\t{y}"),
        ('"x"\t"y"\t"remark"', '"{i}"\t{x}\t{y}\t'),
        ("id,x,y", "{i},{x},{y},"),
        ("x,y", "{x},{y},"),
        ("y   x   n\tname", '{y}   {x}   4\t"a car"'),
        ("x\ty", "{x}\t\t{y}"),
    ],
)
def test_columns_do_not_shift(header, row):
    write("a.txt", [header] + [row.format(i=i, x=x, y=2 * x) for i, x in enumerate(XS, 1)])
    fit("a.txt", *EXACT)
    assert estimates()["x"] == pytest.approx(2)
    assert predict("a.txt") == pytest.approx(2 * np.array(XS))


def test_a_short_header_that_has_two_meanings_is_refused():
    write("a.txt", ["x\ty\tremark"] + [f"{i}\t{x}\t{2 * x}\t" for i, x in enumerate(XS, 1)])
    assert "--row-names" in fit("a.txt", *EXACT, status=2)
    fit("a.txt", *EXACT, "--row-names", "true")
    assert predict("a.txt") == pytest.approx(2 * np.array(XS))
    write("b.csv", ["x,y"] + [f"{x},{x},{x}" for x in XS])
    assert "--row-names" in fit("b.csv", *EXACT, status=2)


def test_a_title_above_a_table_with_no_header():
    write("a.csv", ["Survey 2020"] + [f"{x}, own, {2 * x}" for x in XS])
    fit("a.csv", *EXACT, target="3")
    assert predict("a.csv") == pytest.approx(2 * np.array(XS))


def test_the_dots_and_dates_of_sas_and_stata():
    days = ["02JAN1970", "3jan1970", "04JAN70", "05JAN1970:12:00:00", "06jan1970 06:00:00", ".", ".a"]
    write("a.csv", ["day,y"] + [f"{day},{y}" for day, y in zip(days, [1, 2, 3, 4.5, 5.25, 9, 9], strict=True)])
    fit("a.csv", *EXACT)
    assert estimates().keys() == {"day", "day[missing]"}
    assert predict("a.csv") == pytest.approx([1, 2, 3, 4.5, 5.25, 9, 9])


def test_na_among_codes():
    write("a.csv", ["region,y"] + ["NA,1", "EU,2", ",4"] * 2)
    fit("a.csv", *EXACT)
    assert predict("a.csv")[:3] == pytest.approx([1, 2, 4])
    write("b.csv", ["region,y"] + ["NA,1", "EU,2"] * 2)
    assert "--not-missing" in fit("b.csv", *EXACT)
    assert "region[missing]" in estimates()
    fit("b.csv", *EXACT, "--not-missing", "NA")
    assert "region[NA]" in estimates()


def test_the_base_of_a_libsvm_file_is_never_guessed_for_a_model_of_a_matrix(rng):
    X = rng.normal(size=(20, 3))
    osculate.GLMRegressor().fit(X, X @ [1, 2, 3]).save("m.osc")
    for zero_based in (True, False):
        dump_svmlight_file(np.eye(3), [0, 0, 0], "a.svm", zero_based=zero_based)
        assert predict("a.svm") == pytest.approx([1, 2, 3])
    dump_svmlight_file(np.eye(3)[1:], [0, 0], "a.svm")
    assert "--index-base" in run("predict", "m.osc", "a.svm", status=2).stderr
    assert predict("a.svm", "--index-base", 0) == pytest.approx([2, 3])


def test_conllu_with_comments_ranges_and_a_remembered_encoding():
    word = "{}\t{}\t_\t{}\t_\t_\t0\tdep\t_\t_"
    words = [word.format("1-2", "du", "_"), word.format(1, "dé", "ADP"), word.format(2, "le", "DET")]
    write("a.conllu", ["# a remark", "# text = du", *words, word.format("2.1", "x", "X"), ""] * 5, "cp1252")
    run("fit", "a.conllu", "--loss", "crf", "--encoding", "windows-1252", "-o", "m.osc")
    tags = [(row["word"], row["prediction"]) for row in table("predict", "m.osc", "a.conllu")]
    assert tags == [("dé", "ADP"), ("le", "DET")] * 5
    write("b.conllu", words)
    assert "--encoding" in run("predict", "m.osc", "b.conllu", status=2).stderr
    assert table("predict", "m.osc", "b.conllu", "--encoding", "utf-8")[0]["word"] == "dé"


def test_partition_folders_are_columns():
    rows = pd.DataFrame({"region": ["a/b", "a/b", "NA", "NA", None], "year": [1, 2, 1, 3, 2], "x": [1.0, 5, 2, 7, 3]})
    rows["y"] = 10 * rows.year + 100 * (rows.region == "NA")
    rows.to_parquet("parts", partition_cols=["region", "year"])
    rows.to_parquet("whole.parquet")
    fit("parts", *EXACT)
    assert estimates()["year"] == pytest.approx(10)
    assert predict("whole.parquet") == pytest.approx(rows.y)
    scored = table("predict", "m.osc", "parts/region=NA", "--keep", "year,y,region")
    assert [(row["year"], row["y"], row["region"]) for row in scored] == [("1", "110", "NA"), ("3", "130", "NA")]


def test_a_stored_index_is_no_feature_and_long_decimals_keep_their_digits():
    rows = pd.DataFrame({"key": list("abcdef"), "x": XS, "y": np.multiply(XS, 2)})
    rows.set_index(["key", "y"]).to_parquet("a.parquet")
    fit("a.parquet", *EXACT)
    assert estimates() == {"x": pytest.approx(2)}
    fit("a.parquet", "--alpha", 1, "--loss", "squared", "--read-index")
    assert "key[a]" in estimates()
    ids = [decimal.Decimal(1234567890123456789 + i) for i in range(6)]
    pq.write_table(pa.Table.from_pandas(rows).append_column("id", pa.array(ids, pa.decimal128(38, 2))), "b.parquet")
    assert [row["id"] for row in table("predict", "m.osc", "b.parquet", "--keep", "id")] == list(map(str, ids))


@pytest.mark.parametrize("empty", [None, np.nan])
@pytest.mark.parametrize("method", ["to_parquet", "to_csv"])
def test_parts_whose_column_is_empty(empty, method):
    Path("parts").mkdir()
    rows = pd.DataFrame({"x": [1.0, 2], "g": ["a", "b"], "y": [1.0, 2]})
    for number, part in enumerate([rows.assign(g=empty, y=5.0), rows, rows.assign(g=empty, y=5.0)]):
        getattr(part, method)(f"parts/{number}", index=False)
    fit("parts", *EXACT)
    assert predict("parts") == pytest.approx([5, 5, 1, 2, 5, 5])
