"""Runs an export on a frame, in the program that it was written for."""

import contextlib
import datetime
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_onnx(data, X):
    onnx.checker.check_model(data, full_check=True)
    session = onnxruntime.InferenceSession(data)

    def feed(given):
        if given.name == "X" and isinstance(X, np.ndarray):
            return X
        column = X[given.name]
        if given.type == "tensor(string)":
            return np.array(["" if pd.isna(cell) else str(cell) for cell in column], dtype=object)
        if column.dtype.kind == "m" or isinstance(column.iloc[0], datetime.time):
            column = pd.to_timedelta(column.astype(str)) / pd.Timedelta(days=1)
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return column.to_numpy(float, na_value=np.nan)

    outputs = session.run(None, {given.name: feed(given) for given in session.get_inputs()})
    return pd.DataFrame(outputs[1] if len(outputs) > 1 else None).assign(prediction=list(outputs[0]))


def run_sql(connection, sql, X, table="data", given_types=None):
    """Loads the frame into a table of the usual types."""
    types = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT", "m": "INTERVAL"}
    named = {name: "REAL" if kind == np.float32 else types[kind.kind] for name, kind in X.dtypes.items()}
    named |= {name: "TIME" for name in X if isinstance(X[name].iloc[0], datetime.time)} | (given_types or {})
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in named.items())
    connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
    connection.execute(f"CREATE TABLE {quoted(table)} ({columns})")

    def literal(cell):
        text = str(cell).removeprefix("0 days ") if isinstance(cell, pd.Timedelta) else str(cell)
        return "NULL" if pd.isna(cell) else "'" + text.replace("'", "''") + "'"

    rows = ", ".join("(" + ", ".join(map(literal, row)) + ")" for row in X.itertuples(index=False))
    connection.execute(f"INSERT INTO {quoted(table)} VALUES {rows}")
    result = connection.execute(sql)
    return pd.DataFrame(result.fetchall(), columns=[column[0] for column in result.description])


@contextlib.contextmanager
def postgresql():
    """A server of its own, which listens only on a socket in a temporary folder."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")][0]
    if found is None:
        pytest.skip("PostgreSQL's server is not installed: there is no initdb")
    programs, user = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            # PostgreSQL will not run as root.
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-k {folder} -p 5432 -c listen_addresses= -c fsync=off")
        try:
            with psycopg.connect(host=folder, port=5432, user="test", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextlib.contextmanager
def connect(dialect):
    """The connection is in a time zone that is not UTC, where it can be."""
    if dialect == "sqlite":
        with contextlib.closing(sqlite3.connect(":memory:")) as connection:
            yield connection
        return
    with postgresql() if dialect == "postgresql" else duckdb.connect() as connection:
        connection.execute("SET TIME ZONE 'Asia/Tokyo'")
        yield connection
