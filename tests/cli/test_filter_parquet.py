"""What `pyaan filter` keeps of a Parquet file reads back the same, whoever wrote it and whoever reads it."""

import datetime
import decimal
import json
from pathlib import Path

import duckdb
import numpy as np
import pandas
import polars
import polars.testing
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pyaan
from pyaan.cli import main
from pyaan.filtering import parquet, thrift
from pyaan.filtering.parquet_footer import Footer, Node

IN, OUT = "in.parquet", "out/in.parquet"
TEXTS = ["bad", "good"] * 20
SPARK = b"org.apache.spark.sql.parquet.row.metadata"


@pytest.fixture(scope="module")
def trained():
    return pyaan.train(TEXTS, TEXTS)


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained.save("model")


def sift(*flags):
    assert main(["filter", "model", IN, "--score", "good", "--above", "0.5", "-o", "out", *flags]) == 0


def arrow_table():
    def column(values, kind=None):
        return pa.array(values * (len(TEXTS) // len(values)), kind)

    view, money = pa.string_view(), [decimal.Decimal(text) for text in ("-1.5", "2.5", "0", "-3")]
    columns = {
        "text": column(TEXTS, view),
        "views": column([{"a": "x" * 20}, None, {"a": ""}, {"a": None}], pa.struct([("a", view)])),
        "bytes": column([b"\xff", b"", None, b"\0"], pa.binary_view()),
        "large": column(["a", None, "", "b"], pa.large_string()),
        "money": column(money, pa.decimal128(4, 1)),
        "fortune": column(money, pa.decimal128(30, 1)),
        "seconds": column([0, 253402214400], pa.timestamp("s", "Europe/Paris")),
        "nanoseconds": column([1, 10**18 + 1], pa.timestamp("ns")),
        "day": column([datetime.date(2020, 1, 1), datetime.date(9999, 12, 31)], pa.date64()),
        "took": column([1, 2], pa.duration("ms")),
        "unsigned": column([0, 2**64 - 1, 0, 1], pa.uint64()),
        "half": column([np.float16(1), np.float16(-2)], pa.float16()),
        "vector": column([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "a.map": column([[("k", 1)], [("l", None)]], pa.map_(pa.string(), pa.int8())),
        "nothing": column([None]),
        "rank": pa.DictionaryArray.from_arrays(column([0, 2], pa.int8()), ["z", "unused", "a"], ordered=True),
    }
    return pa.table(columns, metadata={"made": "here"})


def by_duckdb(columns):
    text = "if(i % 2, 'good', 'bad') AS text"
    duckdb.sql(f"COPY (SELECT {text}, {columns} FROM range(40) AS numbers(i)) TO '{IN}'")


WRITERS = {
    "arrow": lambda: pq.write_table(arrow_table(), IN),
    "arrow, in older ways": lambda: pq.write_table(
        arrow_table().drop_columns(["nanoseconds", "half"]),
        IN,
        version="1.0",
        use_compliant_nested_type=False,
        store_decimal_as_integer=True,
        store_schema=False,
    ),
    "pandas": lambda: pandas.DataFrame(
        {
            "text": pandas.Categorical(TEXTS, ["unused", "good", "bad"], ordered=True),
            "count": pandas.array([1, None] * 20, "Int64"),
            "month": pandas.period_range("2020-01", periods=40, freq="M"),
            "bin": pandas.interval_range(0, 40),
        },
        pandas.Index([f"doc{i}" for i in range(40)], name="doc"),
    ).to_parquet(IN),
    "polars": lambda: polars.DataFrame(
        {"text": TEXTS, "kind": TEXTS, "tags": [["a"], []] * 20, "at": [datetime.time(1, 2)] * 40},
        schema_overrides={"kind": polars.Enum(["unused", "good", "bad"])},
    ).write_parquet(IN),
    "duckdb": lambda: by_duckdb(
        "uuid() AS u, '[1]'::JSON AS j, (i - 9)::DECIMAL(9, 1) AS d, [{'a': i}] AS l"
    ),
}


def assert_same_in_duckdb(columns="*"):
    before, after = (
        duckdb.sql(f"FROM '{IN}' WHERE text = 'good'"),
        duckdb.sql(f"SELECT {columns} FROM '{OUT}'"),
    )
    assert (after.columns, after.types) == (before.columns, before.types)
    spelt = "COLUMNS(*)::VARCHAR"
    assert after.select(spelt).fetchall() == before.select(spelt).fetchall() != []


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_cells_and_schema_are_the_same_for_every_reader(writer, adds, monkeypatch):
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 12_000)
    WRITERS[writer]()
    sift(*["--add", "p", "--add-label", "label"] * adds)
    added = ["label", "p"] * adds
    before, after = pq.read_table(IN), pq.read_table(OUT)
    assert after.column_names == before.column_names + added
    assert after.drop_columns(added).schema.equals(before.schema, check_metadata=not adds)
    assert after.drop_columns(added).to_pylist() == before.to_pylist()[1::2]
    assert_same_in_duckdb("* EXCLUDE (label, p)" if adds else "*")
    polars.testing.assert_frame_equal(polars.read_parquet(OUT).drop(added), polars.read_parquet(IN)[1::2])
    frame = pandas.read_parquet(IN)[1::2]
    frame = frame if writer == "pandas" else frame.reset_index(drop=True)
    pandas.testing.assert_frame_equal(pandas.read_parquet(OUT).drop(columns=added), frame)


def test_types_that_arrow_does_not_know_stay():
    by_duckdb(
        "to_days(i::INT) AS span, TIMETZ '10:00:00+00' AS at, i::VARIANT AS v, 'POINT(1 2)'::GEOMETRY AS g"
    )
    sift()
    assert_same_in_duckdb()


def test_statistics_hide_no_row_from_a_query():
    WRITERS["arrow"]()
    sift()
    for condition in ("fortune < 0", "money > 0", "unsigned > 5", "text = 'good' AND large = 'b'"):
        assert duckdb.sql(f"SELECT count(*) FROM '{OUT}' WHERE {condition}").fetchall() == [(10,)]
    assert pq.read_metadata(OUT).row_group(0).column(0).statistics.min == "good"


@pytest.mark.parametrize(("unit", "time"), [("us", 253402214400 * 10**6), ("ns", 10**18 + 1)])
def test_sparks_timestamps_keep_their_type_range_and_precision(unit, time):
    times = pa.array([0, time] * 20, pa.timestamp(unit))
    table = pa.table({"text": TEXTS, "at": times, "inner": pa.StructArray.from_arrays([times], ["at"])})
    pq.write_table(table, IN, 15, use_deprecated_int96_timestamps=True, store_schema=False)
    sift()
    assert pq.read_metadata(OUT).schema.equals(pq.read_metadata(IN).schema)
    assert pq.read_table(OUT, coerce_int96_timestamp_unit=unit).equals(table.take(np.arange(1, 40, 2)))
    assert_same_in_duckdb()


@pytest.mark.parametrize("name", ["doc", "text", "p", 7])
def test_a_pandas_index_of_evenly_spaced_numbers_stays(name):
    frame = pandas.DataFrame({"text": TEXTS}, pandas.RangeIndex(500, 380, -3, name=name))
    frame.to_parquet(IN)
    sift("--add", "p")
    pandas.testing.assert_frame_equal(pandas.read_parquet(OUT)[["text"]], pandas.read_parquet(IN)[1::2])


@pytest.mark.parametrize("dtype", ["Int64", "string", "category"])
def test_a_replaced_column_has_its_new_type_in_pandas(dtype):
    old = pandas.Series([1] * 40).astype(dtype)
    pandas.DataFrame({"p": old, "label": old, "text": TEXTS}).to_parquet(IN)
    sift("--add", "p", "--add-label", "label")
    frame = pandas.read_parquet(OUT)
    assert list(frame) == ["p", "label", "text"] and frame["p"].dtype == float
    assert set(frame["label"]) == {"good"}


def test_pandas_reads_a_name_that_is_added_to_numbered_columns():
    pandas.DataFrame({0: TEXTS, 1: 2}).to_parquet(IN)
    sift("--text", "0", "--add", "p")
    assert list(pandas.read_parquet(OUT)) == ["0", "1", "p"]


def test_hives_lists_of_two_levels_stay_so():
    tags = pa.array([[1, 2], None, [3], [], [4], [5, 6]] * 2, pa.list_(pa.field("e", pa.int32(), False)))
    pq.write_table(pa.table({"text": TEXTS[:12], "tags": tags}), IN, store_schema=False)
    with open(IN, "r+b") as file:
        footer = Footer(file)
        outer, repeated, leaf = footer.columns[1]
        item = Node(
            [b"tags", b"array"], leaf.element | {3: repeated.element[3], 4: (thrift.BINARY, b"array")}
        )
        file.truncate(file.seek(footer.start))
        file.write(footer._with([footer.columns[0], [outer, item]], {}))
    sift()
    assert pq.read_metadata(OUT).schema.column(1).path == "tags.array"
    assert pq.read_table(OUT)["tags"].to_pylist() == [None, [], [5, 6]] * 2
    assert_same_in_duckdb()


def test_spark_and_hugging_face_learn_of_added_columns():
    import datasets

    features = datasets.Features(text=datasets.Value("string"), p=datasets.ClassLabel(names=["a"]))
    fields = [{"name": "text", "type": "string"}, {"name": "p", "type": "long"}]
    metadata = features.arrow_schema.metadata | {SPARK: json.dumps({"type": "struct", "fields": fields})}
    pq.write_table(pa.table({"text": TEXTS, "p": [0] * 40}, metadata=metadata), IN)
    sift("--add", "p", "--add-label", "label")
    fields = json.loads(pq.read_metadata(OUT).metadata[SPARK])["fields"]
    assert [(field["name"], field["type"]) for field in fields] == [
        ("text", "string"),
        ("p", "double"),
        ("label", "string"),
    ]
    told = json.loads(pq.read_schema(OUT).metadata[b"huggingface"])["info"]["features"]
    assert datasets.Features.from_dict(told).arrow_schema.equals(pq.read_schema(OUT))


def test_a_list_keeps_its_own_codec():
    codecs = {"text": "gzip", "tags.list.item": "zstd"}
    table = pa.table({"text": TEXTS, "tags": [["a"]] * 40})
    pq.write_table(table, IN, compression=codecs, use_compliant_nested_type=False)
    sift()
    columns = map(pq.read_metadata(OUT).row_group(0).column, range(2))
    assert {column.path_in_schema: column.compression.lower() for column in columns} == codecs


def test_batches_stay_small_where_a_file_stores_a_large_cell_once():
    pages = pa.DictionaryArray.from_arrays([0] * 600, ["x" * 100_000])
    pq.write_table(pa.table({"text": ["good"] * 600, "html": pages}), IN, store_schema=False)
    with open(IN, "rb") as file:
        sizes = [batch.nbytes for batch in parquet._batches(parquet._open(file)[0], IN)]
    assert sum(sizes) > 60e6 and max(sizes) < 5e6


@pytest.mark.parametrize("writer", WRITERS)
def test_a_footer_is_encoded_as_it_was(writer):
    WRITERS[writer]()
    with open(IN, "rb") as file:
        stored = Path(IN).read_bytes()[Footer(file).start : -8]
    assert thrift.encode(thrift.decode(stored)) == stored
