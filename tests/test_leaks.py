"""A model gives no row away, no output replaces an input, and no edited file causes a panic."""

import gzip
import json
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import osculate
from command import PROGRAM, fit, run, write
from exported_models import fitted, new_rows
from osculate import AdditiveRegressor, GLMRegressor, KernelRegressor


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_no_default_centre_is_a_row(rng, layout):
    X = rng.normal(size=(150, 5)) * (rng.random((150, 5)) < 0.8)
    centers = KernelRegressor().fit(layout(X), X[:, 0]).centers_
    assert np.abs(centers[:, None] - X).max(axis=2).min() > 0.01


@pytest.mark.parametrize(
    "model",
    [GLMRegressor(), GLMRegressor(formula="."), AdditiveRegressor(), KernelRegressor(), KernelRegressor(kernel="auto")],
)
def test_identifiers_are_left_out_unless_they_are_named(rng, model):
    X = pd.DataFrame({"mail": [f"user{row % 59}@example.org" for row in range(60)], "year": range(1960, 2020)})
    with pytest.warns(UserWarning, match="left out 'mail'"):
        model.fit(X, rng.normal(X.year)).save("m.osc")
    assert b"example.org" not in Path("m.osc").read_bytes() and len(model.predict(X[["year"]])) == 60
    model.set_params(categorical_features=["mail"]).fit(X, rng.normal(X.year)).save("m.osc")
    assert b"example.org" in Path("m.osc").read_bytes()


def test_no_output_replaces_an_input():
    write("a.csv", ["x,y", "1,2.5", "2,3.5", "4,9"])
    before = Path("a.csv").read_bytes()
    fit("a.csv", "--alpha", 1)
    assert "overwrite" in fit("a.csv", "--alpha", 1, "--warm-start", "m.osc", status=2)
    with open("a.csv") as reading, open("a.csv", "a") as appending:
        for arguments, streams in [(["-", "-o", "a.csv"], {"stdin": reading}), (["a.csv"], {"stdout": appending})]:
            assert subprocess.run([*PROGRAM, "predict", "m.osc", *arguments], **streams).returncode == 2
    assert Path("a.csv").read_bytes() == before


def test_every_temporary_file_goes_to_the_folder_that_was_given(monkeypatch):
    rows = pd.DataFrame({"x": [1.0, 2, 4], "y": [2.5, 3.5, 9]})
    rows.to_excel("a.xlsx", index=False)
    Path("a.parquet.gz").write_bytes(gzip.compress(rows.to_parquet()))
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    for name in "a.xlsx", "a.parquet.gz":
        assert "--temp-dir" in fit(name, status=2)
        fit(name, "--temp-dir", ".")


def test_messages_shorten_a_huge_cell():
    write("a.csv", ["g,y", "a,1.5", "b,2", "a,3"])
    write("b.csv", ["g", "x" * 100_000])
    fit("a.csv")
    assert len(run("predict", "m.osc", "b.csv").stderr) < 500


def tensors_of(data):
    start = 8 + struct.unpack("<Q", data[:8])[0]
    header = json.loads(data[8:start])
    metadata = header.pop("__metadata__")
    return metadata, {name: (about, data[start:][slice(*about["data_offsets"])]) for name, about in header.items()}


def file_of(metadata, tensors):
    """With a checksum that matches."""
    checksum, header, body = zlib.crc32(metadata["osculate"].encode()), {"__metadata__": metadata}, b""
    for name in sorted(tensors, key=lambda name: (name == "checksum", name)):
        about, data = tensors[name][0], struct.pack("<I", checksum) if name == "checksum" else tensors[name][1]
        checksum = zlib.crc32(name.encode() + struct.pack("<Q", len(data)) + data, checksum)
        shape = [len(data) // {"U8": 1, "U32": 4}.get(about["dtype"], 8)]
        header[name], body = about | {"shape": shape, "data_offsets": [len(body), len(body) + len(data)]}, body + data
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + body


def edited(value, rng):
    """With one part changed."""
    if isinstance(value, dict | list) and value and rng.random() < 0.88:
        key = list(value)[rng.integers(len(value))] if isinstance(value, dict) else int(rng.integers(len(value)))
        value[key] = edited(value[key], rng)
        return value
    if isinstance(value, list):
        return [[], value[1:], value * 2, value[::-1]][rng.integers(4)]
    if isinstance(value, bool):
        return not value
    return [0, 1, 3, 10**6, 2**62, -1, None][rng.integers(7)] if not isinstance(value, str) else "g"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        "surfaces",
        "smooths",
        "additive",
        "polynomials",
        "closed bands",
        "ordinal",
        "learned",
        "learned kernel",
        "several targets",
    ],
)
def test_an_edited_file_is_used_or_refused(rng, name, large):
    fitted(name).save("m.osc")
    (metadata, tensors), X, opened = tensors_of(Path("m.osc").read_bytes()), new_rows()[:12], 0
    texts = [key for key, (_, data) in tensors.items() if data[:2] == b'{"' and data[-1:] == b"}"]
    for _ in range(1500 if large else 25):
        key = rng.choice(texts if rng.random() < 0.85 else list(tensors))
        about, data = tensors[key]
        data = json.dumps(edited(json.loads(data), rng)).encode() if key in texts else data[: len(data) // 16 * 8]
        Path("e.osc").write_bytes(file_of(metadata, tensors | {key: (about, data)}))
        for use in "predict", "predict_terms", "predict_interval", "to_sql", "to_onnx", "to_table":
            try:
                model = osculate.load("e.osc")
                opened += 1
                getattr(model, use)(*[X][: use.startswith("predict")])
            except (ValueError, AttributeError):
                pass
    assert opened


def test_identifiers_are_found_beside_repeats_and_a_filler(rng):
    mail = [f"person{row % 85}@example.com" for row in range(100)] + ["unknown"] * 100
    X = pd.DataFrame({"mail": mail, "x": rng.normal(size=200)})
    with pytest.warns(UserWarning, match="identifier"):
        assert list(GLMRegressor().fit(X, X.x).coef_names_) == ["x"]
