"""`pyaan filter` keeps the right records as they were, and loses nothing when something goes wrong."""

import csv
import fcntl
import gzip
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xopen import xopen

import pyaan
import pyaan.fasttext
from pyaan.base.evaluation import MAX_DETAILED_LABELS
from pyaan.cli import main
from pyaan.data import synthetic
from pyaan.filtering import shard, steps
from pyaan.filtering.scores import label_scores

REVIEWS = synthetic.reviews(600)
TEXTS = [f"{text} café" for text in REVIEWS.seen["text"][:120]]
RECORDS = [{"id": number, "text": text, "meta": {"n": 1}} for number, text in enumerate(TEXTS)]
SAVED = Path(__file__).parents[1] / "saved_models" / "v1"


@pytest.fixture(scope="module")
def trained():
    return pyaan.train(REVIEWS.train)


@pytest.fixture(autouse=True)
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shard, "BLOCK_BYTES", 3001)  # so that blocks end within lines and characters
    trained.save("model")
    Path("in").mkdir()
    return trained


def scores(model, texts=TEXTS):
    return model.predict_proba(texts)[:, model.classes_.tolist().index("positive")]


def passing(model, items):
    kept = [item for item, score in zip(items, scores(model), strict=True) if score >= 0.5]
    assert 0 < len(kept) < len(items)
    return kept


@pytest.fixture
def run(capsys):
    def run(
        *more, data="in", bounds=("--above", "0.5"), status=0, output="out", model="model", label="positive"
    ):
        code = main(["filter", str(model), data, "--score", label, *bounds, "-o", output, *more])
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    return run


def json_lines(records=RECORDS):
    styles = [{}, {"ensure_ascii": False, "separators": (",", ":")}]
    return [json.dumps(record, **styles[i % 2]).encode() + b"\n" for i, record in enumerate(records)]


def csv_lines(rows, **dialect):
    def line(row):
        csv.writer(text := io.StringIO(), **dialect).writerow(row)
        return text.getvalue()

    return list(map(line, rows))


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb", threads=0) as file:
        file.writelines(lines)


def read(path):
    with xopen(path, "rb", threads=0) as file:
        return file.read()


def outputs():
    return sorted(
        str(path) for path in Path("out").rglob("*") if path.is_file() and path.name != ".pyaan-filter"
    )


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst", ".bz2", ".xz"])
def test_each_input_gets_its_output_with_the_same_bytes(run, model, suffix):
    table = csv_lines([["id", "text"], *([i, text.replace(" ", "\n", 1)] for i, text in enumerate(TEXTS))])
    files = {
        "a/deep/part.jsonl": ([], json_lines()),
        "b/part.csv": ([table[0].encode()], [line.encode() for line in table[1:]]),
        "part.txt": ([], [f"__label__negative {text} \r\n".encode() for text in TEXTS]),
    }
    for name, (header, lines) in files.items():
        write(f"in/{name}{suffix}", header + lines)
    write(f"in/blank.jsonl{suffix}", [b"\n"])
    kept = 3 * len(passing(model, TEXTS))
    assert run("--threads", "2").startswith(f"read 360 records in 4 files, kept {kept} (")
    run(data="in/**/part.*", bounds=("--below", "0.5"), output="rest")
    assert read(f"out/blank.jsonl{suffix}") == b""
    assert run(data="out", output="again").startswith(f"read {kept} records in 4 files, kept {kept} (")
    for name, (header, lines) in files.items():
        good = passing(model, lines)
        assert read(f"out/{name}{suffix}") == b"".join(header + good)
        assert read(f"rest/{name}{suffix}") == b"".join(header + [line for line in lines if line not in good])
        assert (
            not suffix
            or Path(f"out/{name}{suffix}").read_bytes()[:2] == Path(f"in/{name}{suffix}").read_bytes()[:2]
        )


@pytest.mark.parametrize(
    ("encoding", "mark", "ending", "flags"),
    [
        ("utf-8", "\ufeff", "\r\n", []),
        ("utf-8", "", "\r", []),
        ("utf-16-le", "\ufeff", "\r\n", []),
        ("utf-16-be", "\ufeff", "\n", []),
        ("cp1252", "", "\n", ["--encoding", "cp1252"]),
    ],
)
def test_a_table_keeps_its_encoding_and_line_endings(run, model, encoding, mark, ending, flags):
    top = [mark, f"Reviews{ending}", f"Text;id{ending}"]
    rows = csv_lines(zip(TEXTS, range(120), strict=True), delimiter=";", lineterminator=ending)
    Path("in/part.csv").write_bytes("".join(top + rows).encode(encoding))
    run(*flags)
    assert read("out/part.csv") == "".join(top + passing(model, rows)).encode(encoding)


@pytest.mark.parametrize("name", ["score", "meta.score", "meta.n", "other.é"])
def test_add_writes_the_score_into_json_and_changes_nothing_else(run, model, name):
    write("in/part.jsonl", json_lines())
    run("--add", name, bounds=())
    for line, before, score in zip(
        read("out/part.jsonl").splitlines(), json_lines(), scores(model), strict=True
    ):
        record, expected = json.loads(line), json.loads(before)
        holder = expected["meta"] if name.startswith("meta.") else expected
        holder[name.removeprefix("meta.")] = pytest.approx(score, abs=1e-6)
        assert record == expected and line.count(b'"n"') == 1
        assert line.startswith(before[: before.rindex(b'"n"')])


@pytest.mark.parametrize(
    ("header", "name"), [(["id", "text"], "a,b"), (["id", "text"], "id"), (["text"], "p")]
)
def test_add_writes_the_score_into_a_table(run, model, header, name):
    rows = [{"id": str(i), "text": text} for i, text in enumerate(TEXTS)]
    Path("in/part.csv").write_text(
        "".join(csv_lines([header, *(map(row.get, header) for row in rows)])), "utf-8"
    )
    run("--add", name)
    written = list(csv.DictReader(io.StringIO(read("out/part.csv").decode())))
    assert [row["text"] for row in written] == passing(model, TEXTS)
    assert [float(row[name]) for row in written] == pytest.approx(passing(model, scores(model)), abs=1e-6)


@pytest.mark.parametrize("codec", ["zstd", "none"])
def test_parquet_keeps_its_schema_and_codec(run, model, codec):
    records = [{"id": i, "doc": {"body": text}, "tags": ["x"]} for i, text in enumerate(TEXTS)]
    table = pa.Table.from_pylist(records).replace_schema_metadata({"made": "here"})
    pq.write_table(table, "in/part.parquet", compression=codec, row_group_size=50)
    run("--text", "doc.body")
    assert pq.read_table("out/part.parquet").to_pylist() == passing(model, records)
    assert pq.read_schema("out/part.parquet").equals(pq.read_schema("in/part.parquet"), check_metadata=True)
    codecs = {
        pq.read_metadata(f"{side}/part.parquet").row_group(0).column(1).compression for side in ("in", "out")
    }
    assert len(codecs) == 1
    run("--text", "doc.body", "--add", "p", output="scored")
    assert pq.read_table("scored/part.parquet")["p"].to_pylist() == pytest.approx(
        passing(model, scores(model))
    )
    run("--text", "doc.body", bounds=("--above", "1"), output="none")
    assert pq.read_table("none/part.parquet").shape == (0, 3)


@pytest.mark.parametrize(
    ("record", "flags"),
    [
        (lambda text: {"text": "awful", "doc": {"parts": {"body": text}}}, ["--text", "doc.parts.body"]),
        (lambda text: {"doc": {"body": "awful"}, "doc.body": text}, ["--text", "doc.body"]),
        (lambda text: {"turns": [{"say": text}]}, ["--text", "turns.0.say"]),
        (lambda text: {"Text": text}, []),
        (lambda text: {"title": None, "body": text}, ["--text", "title", "--text", "body"]),
    ],
)
def test_the_text_is_named_as_for_any_other_command(run, model, record, flags):
    lines = json_lines(map(record, TEXTS))
    write("in/part.jsonl", lines)
    run(*flags)
    assert read("out/part.jsonl") == b"".join(passing(model, lines))


def test_the_models_own_text_column_comes_first(run, model):
    pyaan.train({"body": REVIEWS.train["text"], "label": REVIEWS.train["label"]}, text="body").save("model")
    lines = json_lines({"text": "awful", "body": text} for text in TEXTS)
    write("in/part.jsonl", lines)
    run()
    assert read("out/part.jsonl") == b"".join(passing(model, lines))


@pytest.mark.parametrize("kind", ["scbow", "aan", "softmax", "hs", "ova"])
def test_any_model_gives_its_probabilities_with_no_ties_among_the_surest(run, kind):
    path = SAVED / f"{kind}.pyaan"
    if not path.exists():
        synthetic.write(REVIEWS.train, "train.txt")
        trained = pyaan.fasttext.train_supervised("train.txt", loss=kind, lr=1.0, epoch=20, dim=8)
        trained.set_matrices(trained.get_input_matrix() * 30, trained.get_output_matrix())
        trained.save_model(path := "model.bin")
    model = pyaan.load(path)
    write("in/part.jsonl", json_lines())
    run("--add", "p", bounds=(), model=path, label=f"__label__{model.classes_[1]}")
    found = np.array([json.loads(line)["p"] for line in read("out/part.jsonl").splitlines()])
    probabilities = model.predict_proba(TEXTS)[:, 1]
    assert found == pytest.approx(probabilities, abs=0.008 if kind == "ova" else 1e-4)
    if path == "model.bin":
        assert np.mean(probabilities == 1) > 0.1 and found.max() < 1
        assert len(set(found)) == len(set(TEXTS))


@pytest.mark.filterwarnings("ignore:.*wrong column")
@pytest.mark.parametrize("multilabel", [False, True])
def test_one_of_very_many_labels_is_scored_as_predict_scores_it(run, multilabel):
    texts = [f"w{i} v{i % 7}" for i in range(MAX_DETAILED_LABELS + 1)]
    model = pyaan.train(texts, [f"l{i}" for i in range(len(texts))], multilabel=multilabel)
    model._calibration = model._calibration._replace(slope=90.0)
    model.save("many")
    asked = ["w3", "w3 v3", "w3 v3 v4", "v3", "w4", ""]
    write("in/part.jsonl", json_lines({"text": text} for text in asked))
    run("--add", "p", bounds=(), model="many", label="l3")
    found = [json.loads(line)["p"] for line in read("out/part.jsonl").splitlines()]
    expected = model.predict_proba(asked)[:, model.classes_.tolist().index("l3")]
    assert found == pytest.approx(expected, abs=1e-4)
    assert expected.max() == 1 > max(found) and len(set(found[:3])) == 3


def test_replacing_a_column_leaves_the_other_cells_quotes(run):
    write("in/a.csv", [b'a,p,text,b\r\n"",old,"superb, ""so""\n","NA"\r\n,,superb,NA\r\n'])
    run("--add", "p")
    assert re.sub(rb"0\.\d+", b"P", read("out/a.csv")) == (
        b'a,p,text,b\r\n"",P,"superb, ""so""\n","NA"\r\n,P,superb,NA\r\n'
    )


BAD_LINES = {
    "part.jsonl": [
        b'{"text": "cut\n',
        b'{"id": 1}\n',
        b"[1]\n",
        b'{"text": "caf\xe9"}\n',
        b'{"text": [1]}\n',
    ],
    "part.csv": [b"1,a,b\n", b"1\n", b'1,"never, closed\n', b"1,caf\xe9\n"],
    "part.txt": [b"caf\xe9\n"],
}


@pytest.mark.parametrize(("name", "bad"), [(name, bad) for name in BAD_LINES for bad in BAD_LINES[name]])
def test_a_bad_line_is_named_and_costs_no_other_shard(run, model, name, bad):
    rows = [line.encode() for line in csv_lines(enumerate(TEXTS), lineterminator="\n")]
    lines = {"part.jsonl": json_lines(), "part.csv": rows, "part.txt": [f"{t}\n".encode() for t in TEXTS]}[
        name
    ]
    header = [b"id,text\n"] * name.endswith("csv")
    write(f"in/{name}", [*header, *lines[:70], bad, *lines[70:]])
    write("in/whole.jsonl", json_lines())
    place = f"in/{name}, line {71 + len(header)}"
    printed = run(status=1)
    assert place in printed and "1 file failed" in printed
    assert outputs() == ["out/whole.jsonl"]
    printed = run("--skip-bad")
    assert place in printed and "read 240 records" in printed and "skipped 1 bad line;" in printed
    assert read(f"out/{name}") == b"".join(header + passing(model, lines))


def test_skipping_does_not_hide_a_wrong_field(run):
    write("in/part.jsonl", json_lines())
    assert "no field 'body'" in run("--skip-bad", "--text", "body", status=1)
    assert outputs() == []
    run()


def test_a_cut_archive_is_named_with_its_line(run):
    whole = gzip.compress(b"".join(json_lines(RECORDS * 200)), 1)
    Path("in/cut.jsonl.gz").write_bytes(cut := whole[: len(whole) // 2])
    printed = run("--skip-bad", status=1)
    assert "in/cut.jsonl.gz is a truncated" in printed and outputs() == []
    line = int(printed.partition("near line ")[2].partition(")")[0].replace(",", ""))
    buffered_lines = io.DEFAULT_BUFFER_SIZE // 136
    assert -buffered_lines < line - zlib.decompressobj(31).decompress(cut).count(b"\n") <= 1


def test_a_second_run_does_only_what_is_missing_or_changed(run, model):
    for name in "abc":
        write(f"in/{name}.jsonl", json_lines())
    first = run()
    untouched = os.stat("out/a.jsonl").st_ino
    Path("out/b.jsonl").rename("out/.b.jsonl.0123456789ab.tmp")
    write("in/c.jsonl", json_lines()[::-1])
    assert run() == first.replace("\n", "; 1 file done before\n", 1)
    good = passing(model, json_lines())
    assert list(map(read, outputs())) == [b"".join(good), b"".join(good), b"".join(good[::-1])]
    assert os.stat("out/a.jsonl").st_ino == untouched


def test_an_edit_in_the_middle_of_an_input_or_an_output_is_noticed(run):
    lines = json_lines({"id": f"{i:05}", "text": "superb"} for i in range(9000))
    write("in/a.jsonl", lines)
    run()
    times = os.stat("in/a.jsonl")
    write("in/a.jsonl", [line.replace(b"04500", b"XXXXX") for line in lines])
    os.utime("in/a.jsonl", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "done before" not in run()
    assert read("out/a.jsonl") == read("in/a.jsonl")
    write("out/a.jsonl", lines)
    assert "out/a.jsonl has changed" in run(status=1)
    os.remove("out/a.jsonl")
    run()


def test_an_input_that_changes_while_it_is_read_gets_no_output(run, monkeypatch):
    write("in/a.jsonl", json_lines())
    sift = shard._sift
    monkeypatch.setattr(shard, "_sift", lambda *given: (sift(*given), write("in/a.jsonl", json_lines()[1:])))
    assert "changed while it was read" in run(status=1)
    assert outputs() == []


@pytest.mark.parametrize("second", ["in", "in/2025", "in/2025/b.jsonl"])
def test_outputs_of_other_inputs_never_stay_beside_the_new_ones(run, second):
    write("in/2024/a.jsonl", json_lines())
    write("in/2025/b.jsonl", json_lines())
    run(data="in/2024")
    assert "out/a.jsonl is already there, and from an input that is now not given" in run(
        data=second, status=1
    )
    os.remove("out/.pyaan-filter")
    assert "out/a.jsonl is already there, and not from this job" in run(data=second, status=1)
    assert outputs() == ["out/a.jsonl"]
    os.rename("out/a.jsonl", "out/run.log")
    run(data=second)


def test_a_shard_with_skipped_lines_is_not_done_for_a_run_that_skips_none(run):
    write("in/a.jsonl", [*json_lines(), b"{\n"])
    run("--skip-bad")
    assert "line 121" in run(status=1)


def test_a_record_too_large_for_memory_costs_only_its_shard(run, monkeypatch):
    def scores_of_short_texts(model, texts, *rest):
        if max(map(len, texts.tolist())) > 10_000:
            raise MemoryError
        return label_scores(model, texts, *rest)

    monkeypatch.setattr(steps, "label_scores", scores_of_short_texts)
    write("in/huge.jsonl", json_lines([*RECORDS, {"text": "superb " * 9000}]))
    write("in/small.jsonl", json_lines())
    assert "in/huge.jsonl, near line 121: out of memory" in run(status=1)
    assert outputs() == ["out/small.jsonl"]


def test_it_resumes_only_the_same_job(run):
    write("in/a.jsonl", json_lines())
    write("other/a.jsonl", json_lines()[1:])
    run()
    before = read("out/a.jsonl")
    pyaan.train(REVIEWS.train, seed=1).save("second")
    assert "another MODEL" in run(model="second", status=1)
    assert "another --above (0.5)" in run(bounds=("--above", "0.6"), status=1)
    assert "another --score" in run(label="negative", status=1)
    assert "another --add (none)" in run("--add", "p", status=1)
    assert "another --format (none)" in run("--format", "lines", status=1)
    assert "not from other/a.jsonl" in run(data="other", status=1)
    with open("out/.pyaan-filter") as manifest:
        fcntl.flock(manifest, fcntl.LOCK_EX)
        assert "another 'pyaan filter'" in run(status=1)
    assert read("out/a.jsonl") == before


def test_a_folder_is_read_in_one_encoding_throughout(run):
    write("in/a.txt", [b"superb\n"])
    write("in/b.txt", [b"superb caf\xe9\n"])
    run(status=1)
    assert "another --encoding (utf-8)" in run("--encoding", "cp1252", status=1)
    assert "1 file done before" in run("--encoding", "UTF8")
    assert "2 files done before" in run("--encoding", "utf-8")
    assert "not valid UTF-8" in run(status=1)


def test_a_stray_cr_in_plain_lines_ends_no_line(run):
    write("in/a.txt", [b'superb\r 5" screen\nterrible\nsuperb\nterrible\n'])
    assert "read 4 records" in run()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_add_does_not_replace_texts_that_are_named_by_number(run, name):
    if name.endswith("csv"):
        write("in/a.csv", [b"body,id\nsuperb,1\n"])
    else:
        pq.write_table(pa.table({"body": ["superb"], "id": [1]}), "in/a.parquet")
    assert "replace the texts" in run("--text", "0", "--text", "id", "--add", "body", status=1)


def test_it_replaces_no_input_and_no_strangers_file(run):
    write("in/a.jsonl", json_lines())
    os.symlink("in", "link")
    write("out/a.jsonl", [b"mine"])
    for output in ("in", "link"):
        assert "also an input" in run(output=output, status=1)
    assert "already there" in run(status=1)
    assert (os.listdir("in"), read("in/a.jsonl"), read("out/a.jsonl")) == (
        ["a.jsonl"],
        b"".join(json_lines()),
        b"mine",
    )
    run(output="in/kept")
    assert "in 1 file" in run(output="in/kept")
    assert "also an input" in run(data="in/kept", output="in/kept", status=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": ()}, "give --above"),
        ({"bounds": ("--above", "90")}, "from 0 to 1"),
        ({"bounds": ("--below", "nan")}, "from 0 to 1"),
        ({"bounds": ("--above", "0.9", "--below", "0.1")}, "both"),
        ({"bounds": ("--add", "text")}, "replace the texts"),
        ({"bounds": ("--add", "Text")}, "replace the texts"),
        ({"bounds": ("--above", "0.5", "--encoding", "klingon")}, "unknown encoding"),
        ({"bounds": ("--above", "0.5", "--threads", "-1")}, "threads"),
        ({"bounds": ("--top", "10")}, "such as 0.1"),
        ({"bounds": ("--top", "0.1", "--above", "0.5")}, "either --top or"),
        ({"bounds": ("--above", "0.5", "--per", "lang")}, "--per needs --top"),
        ({"bounds": ("--top", "0.1", "--add", "p", "--per", "p")}, "is a score"),
        ({"bounds": ("--grade", "--add", "p")}, "either --score or --grade"),
        ({"bounds": ("--add", "p", "--add-label", "p.q")}, "its own name"),
        ({"bounds": ("--add", "p", "--then", "model", "--add-label", "p")}, "its own name"),
        ({"bounds": ("--add", "p", "--then", "model", "--add-label", "text")}, "replace the texts"),
        ({"bounds": ("--add", "p", "--then", "model", "--above", "0.5")}, "step 2 (model): give --score"),
        ({"bounds": ("--add", "p", "--then", "model", "--grade", "--top", "1")}, "labels that are numbers"),
        ({"bounds": ("--add", "p", "--then", "lost", "--grade", "--top", "1")}, "cannot read lost"),
        ({"label": "good"}, "no label 'good'"),
        ({"data": "-"}, "must be a file"),
        ({"output": "model"}, "not a folder"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_made(run, options, message):
    write("in/a.jsonl", json_lines())
    assert message in run(status=1, **options)
    assert not Path("out").exists()


def test_what_has_no_lines_to_keep_is_named(run):
    Path("in/array.json").write_text(json.dumps(RECORDS, indent=1))
    Path("in/lines.txt").write_text("good\n")
    Path("in/cut.parquet").write_bytes(b"PAR1\x15 and no more")
    printed = run("--add", "p", status=1)
    assert all(part in printed for part in ("JSON array", "no place for the score", "not a whole Parquet"))


def test_ctrl_c_leaves_no_part_of_an_output():
    Path("in/long.jsonl.gz").write_bytes(gzip.compress(b"".join(json_lines()[:20]) * 500) * 2000)
    command = [sys.executable, "-m", "pyaan", "filter", "model", "in", "--score", "positive", "--above", "1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with subprocess.Popen([*command, "-o", "out"], env=environment, stderr=subprocess.DEVNULL) as process:
        while not outputs() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, outputs()) == (130, [])
