"""One random table in every form: a model fitted on any of them scores all the others alike."""

import csv
import datetime
import unicodedata
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import osculate
from command import fit, predict
from runtimes import connect, run_onnx, run_sql

ROWS = 90
LEVELS = ["Orléans", "Zürich", "NA", "a, b", 'say "hi"', "x;y", "007", "two words", "null", "Ñ", "1.50"]
CODED = ["code", "flag", "month", "dose"]
FLAGS = ("--alpha", 0.01, "--loss", "squared", "--categorical", ",".join(CODED), "--not-missing", "NA,null")


def random_table(rng):
    def gappy(values):
        return pd.Series(values).mask(rng.random(ROWS) < 0.1)

    return pd.DataFrame(
        {
            "amount": gappy((rng.normal(size=ROWS) * 10.0 ** rng.integers(4)).round(2)),
            "count": rng.integers(-5, 2000, ROWS),
            "région": gappy(rng.choice([*LEVELS[:3], *rng.choice(LEVELS[3:], 4, replace=False)], ROWS)),
            "code": gappy(rng.choice([1, 2, 10, 300], ROWS)),
            "truth": rng.random(ROWS) < 0.4,
            "flag": rng.random(ROWS) < 0.6,
            "day": gappy(pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D")),
            "month": pd.to_datetime(rng.choice(["2020-01-01", "2020-02-01", "2020-11-01"], ROWS)),
            "wait": gappy(pd.to_timedelta(rng.integers(200_000, size=ROWS), "s")),
            "start": [datetime.time(*divmod(minute, 60)) for minute in rng.integers(1440, size=ROWS)],
            "dose": rng.choice(np.float32([0.1, 0.3, 2.5]), ROWS),
            "y": rng.normal(size=ROWS).round(4),
        }
    )


def respelt(table, spell):
    return table.assign(région=table["région"].map(spell, na_action="ignore"))


def write_files(table):
    """Each file with the flags that it needs in order to be read at all."""
    apart = respelt(table, lambda text: unicodedata.normalize("NFD", text))
    padded = respelt(table, lambda text: text.ljust(12))
    table.to_csv("plain.csv", index=False)
    table.assign(day=table.day.dt.strftime("%d.%m.%Y")).to_csv(
        "german.csv", index=False, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"
    )
    apart.rename(columns=lambda name: unicodedata.normalize("NFD", name)).to_csv("mac.tsv.gz", sep="\t")
    shouting = padded.assign(flag=table.flag.map({True: "TRUE", False: "FALSE"}), code=table.code.astype("Int64"))
    shouting.to_csv("quoted.csv", index=False, quoting=csv.QUOTE_ALL, encoding="utf-8-sig", date_format="%Y-%m-%dT%T")
    padded.astype({"région": "category"}).set_axis(np.arange(ROWS) ** 2).to_parquet("pandas.parquet")
    pl.from_pandas(apart).with_columns(pl.col("day", "month").dt.date()).write_parquet("polars.parquet")
    with pd.ExcelWriter("book.xlsx") as book:
        table.to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["I"][1:]:
            cell.number_format = "[h]:mm:ss"
    plain = ["plain.csv", "mac.tsv.gz", "quoted.csv", "pandas.parquet", "polars.parquet", "book.xlsx"]
    return dict.fromkeys(plain, ()) | {"german.csv": ("--encoding", "windows-1252")}


def frames(table):
    """Each as it is fitted, with its categories marked, and as it is scored."""
    padded = respelt(table, lambda text: f" {text} ").drop(columns="y")
    apart = pl.from_pandas(respelt(table, lambda text: unicodedata.normalize("NFD", text))).drop("y")
    return {
        "pandas": (padded.astype(dict.fromkeys(CODED, "category")), padded),
        "polars": (apart.with_columns(pl.col(CODED).cast(pl.String).cast(pl.Categorical)), apart),
    }


def by_hand(table):
    """Ridge regression on standardised numbers, with indicators for levels and for missing cells."""
    days = (table.day - pd.Timestamp(0)).dt.days
    numbers = table[["amount", "count", "truth"]].assign(day=days, wait=table.wait.dt.total_seconds())
    numbers = numbers.assign(start=[60 * time.hour + time.minute for time in table.start]).astype(float)
    numbers = pd.concat(
        [numbers.fillna(numbers.mean()), numbers[["amount", "day", "wait"]].isna().astype(float)], axis=1
    )
    levels = pd.get_dummies(table[["région", *CODED]].astype(object), dummy_na=True, dtype=float)
    X = np.c_[numbers / np.where(numbers.nunique() > 2, numbers.std(ddof=0), 1), levels]
    X -= X.mean(axis=0)
    return X @ np.linalg.solve(X.T @ X + 0.01 * ROWS * np.eye(X.shape[1]), X.T @ table.y) + table.y.mean()


@pytest.fixture(scope="module")
def databases():
    with connect("duckdb") as duck, connect("postgresql") as postgres, connect("sqlite") as lite:
        yield {"duckdb": duck, "postgresql": postgres, "sqlite": lite}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_a_model_of_any_form_scores_every_other(seed, databases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = random_table(np.random.default_rng(seed))
    files, held, expected = write_files(table), frames(table), by_hand(table)
    for source in [*files, *held]:
        if source in files:
            fit(source, *FLAGS, *files[source])
        else:
            model = osculate.GLMRegressor(alpha=0.01, standardize=True, missing="fill")
            model.fit(held[source][0], table.y).save("m.osc")
        # An export names its columns as the training file did.
        named = table.rename(columns=partial(unicodedata.normalize, "NFD" if "mac" in str(source) else "NFC"))
        exported, as_text = osculate.load("m.osc"), named.astype({"flag": str, "month": str})
        found = run_onnx(exported.to_onnx(), as_text).prediction
        np.testing.assert_allclose(found, expected, atol=1e-7, err_msg=f"{source} in ONNX")
        # A sheet that pandas wrote has its durations as plain numbers.
        for dialect, connection in databases.items() if source != "book.xlsx" else ():
            rows = table.index if dialect != "sqlite" else table.index[~(table.wait >= pd.Timedelta(days=1))]
            found = run_sql(connection, exported.to_sql(dialect), named.loc[rows]).prediction
            np.testing.assert_allclose(found, expected[rows], atol=1e-7, err_msg=f"{source} in {dialect}")
        for name, own in files.items():
            # The model remembers its encoding, and only a flag or a byte-order mark sets that aside.
            is_utf8 = source == "german.csv" and name in ("plain.csv", "mac.tsv.gz")
            flags = ("--encoding", "utf-8") if is_utf8 else own
            np.testing.assert_allclose(predict(name, *flags), expected, atol=1e-7, err_msg=f"{source} on {name}")
        for name, forms in held.items():
            for frame in forms:
                found = osculate.load("m.osc").predict(frame)
                np.testing.assert_allclose(found, expected, atol=1e-7, err_msg=f"{source} on {name}")
