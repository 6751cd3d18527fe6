"""Writes the Parquet fixtures with pyarrow, so that the reader is checked against another implementation."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

sizes = pa.DictionaryArray.from_arrays(pa.array([1, None, 0], pa.int8()), ["small", "large"], ordered=True)
table = pa.table(
    {
        "id": pa.array([9007199254740993, None, -2], pa.int64()),
        "single": pa.array([0.5, None, -2], pa.float32()),
        "price": pa.array([Decimal("12.34"), None, Decimal("-0.07")], pa.decimal128(9, 2)),
        "flag": [True, None, False],
        "day": [date(2000, 1, 1), None, date(1969, 12, 31)],
        "moment": pa.array([datetime(2000, 1, 1, 6), None, datetime(1969, 12, 31, 12)], pa.timestamp("ns", "UTC")),
        "clock": pa.array([time(6), None, time(18)], pa.time32("ms")),
        "town": ["Bonn", None, "Kiel"],
        "size": sizes,
        "tags": [[1], [], [2, 3]],
        "__index_level_0__": [4, 7, 9],
    }
)
codecs = dict(zip(table.column_names, ["snappy", "zstd", "gzip", "lz4", "brotli"] * 3, strict=False))
pq.write_table(table, Path(__file__).with_name("types.parquet"), compression=codecs, write_statistics=False)
