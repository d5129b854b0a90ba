"""An archive is read to its end, or is an error."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pyarrow
import pytest
from rows_read import read, save

from pyaan import DataError, PyaanWarning

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")

HALVES = [[(f"line {n * 7919} of part {part}", part) for n in range(40)] for part in "ab"]
PARTS = ["".join(f"__label__{label} {text}\n" for text, label in half).encode() for half in HALVES]
ROWS = HALVES[0] + HALVES[1]
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


def tar_of(members, mode="w", **options):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode, **options) as archive:
        for name, content in members.items():
            about = tarfile.TarInfo(name)
            about.size = len(content)
            archive.addfile(about, io.BytesIO(content))
    return packed.getvalue()


def zip_of(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


@pytest.mark.parametrize("kind", PACKERS)
def test_every_stream_is_read(kind):
    streams = [PACKERS[kind](part) for part in (b"", PARTS[0], b"", PARTS[1])]
    assert read(save("data", b"".join(streams))) == ROWS


@pytest.mark.parametrize("zeros", [4, 200_000])
def test_xz_may_be_padded_between_and_after_its_streams(zeros):
    assert read(save("data", b"".join(lzma.compress(part) + bytes(zeros) for part in PARTS))) == ROWS


@pytest.mark.parametrize("kind", PACKERS)
def test_a_cut_anywhere_in_a_later_stream_is_an_error(kind):
    first, second = map(PACKERS[kind], PARTS)
    for size in range(1, len(second)):
        with pytest.raises(DataError, match="truncated or damaged"):
            read(save("data", first + second[:size]))


@pytest.mark.parametrize("kind", PACKERS)
def test_a_cut_within_the_first_bytes_is_an_error_too(kind):
    for size in range(20):
        with pytest.raises(DataError, match="truncated or damaged"):
            read(save(f"data.txt.{kind}", PACKERS[kind](PARTS[0])[:size]))


@pytest.mark.parametrize("kind", PACKERS)
def test_a_damaged_later_stream_is_an_error(kind):
    first, second = map(PACKERS[kind], PARTS)
    has_checksum = kind != "zst"
    for damaged in [flipped(second, 0), PARTS[1], *[flipped(second, len(second) // 2)] * has_checksum]:
        with pytest.raises(DataError, match="truncated or damaged"):
            read(save("data", first + damaged))


@pytest.mark.parametrize("layout", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
@pytest.mark.parametrize("kind", [None, *PACKERS])
def test_a_tar_archive_is_read_as_a_folder_is(kind, layout):
    members = {"./set/b.txt.gz": gzip.compress(PARTS[1]), "./set/README": b"Hi", "./set/a.txt": PARTS[0]}
    assert read(save("data", PACKERS.get(kind, bytes)(tar_of(members, format=layout)))) == ROWS


def test_a_tar_archive_that_is_cut_or_damaged_at_any_block_is_an_error():
    whole = tar_of({"a.txt": PARTS[0], "b.txt": PARTS[1]})
    second = whole.index(b"b.txt")
    cuts = [whole[:size] for size in range(512, len(whole.rstrip(b"\0")) + 512, 512)]
    for damaged in [*cuts, flipped(whole, second), whole + whole]:
        with pytest.raises(DataError, match="not a whole tar archive"):
            read(save("data.tar", damaged))


def test_a_damaged_member_of_a_zip_archive_is_an_error():
    whole = zip_of({"a.txt": PARTS[0], "b.txt": PARTS[1]})
    with pytest.raises(DataError, match=r"b\.txt is a truncated or damaged"):
        read(save("data.zip", flipped(whole, whole.index(b"b.txt") + 100)))


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_an_archive_may_hold_a_folder_for_each_class(pack):
    members = {f"set/{label}/{number}.txt": text.encode() for number, (text, label) in enumerate(ROWS, 100)}
    assert read(save("data", pack(members))) == ROWS


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_what_an_archive_holds_besides_its_training_data_is_named(pack):
    with pytest.warns(PyaanWarning, match=r"left out 1 file.*'plot\.png'"):
        assert read(save("data", pack({"a.txt": PARTS[0], "plot.png": b"\x89PNG"}))) == HALVES[0]
    with pytest.warns(PyaanWarning, match=r"'train\.txt' and 'test\.txt' are read as one"):
        read(save("data", pack({"train.txt": PARTS[0], "test.txt": PARTS[1]})))
