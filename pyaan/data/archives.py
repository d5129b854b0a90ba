"""Zip and tar archives, which are read as folders are."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from pyaan.data.paths import data_among, warn_of_left_out
from pyaan.data.streams import ByteStream, unpacked
from pyaan.errors import DataError

Opener = Callable[[str], AbstractContextManager[ByteStream]]


def is_tar(stream: ByteStream) -> bool:
    return stream.head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in stream.head[:257]


def open_archive(file: Any, name: str, *, tar: bool) -> tuple[list[str], Opener] | None:
    """The paths of the data files in it, and what opens them. None for a workbook, which is a zip archive too."""
    import tarfile
    import zipfile

    @contextmanager
    def reporting(where: str) -> Iterator[None]:
        try:
            yield
        except (tarfile.TarError, zipfile.BadZipFile, OSError, ValueError, RuntimeError) as error:
            kind = "tar archive" if tar else "Excel workbook or zip archive"
            raise DataError(f"{where} is not a whole {kind} that can be unpacked ({error})") from error

    @contextmanager
    def opened(path: str) -> Iterator[ByteStream]:
        with reporting(name):
            member = archive.extractfile(members[path]) if tar else archive.open(members[path])
        yield unpacked(ByteStream(member, path, unpacked=True))

    with reporting(name):
        archive: Any = tarfile.TarFile(fileobj=file) if tar else zipfile.ZipFile(file)
        if tar:
            listed = {member.name: member for member in archive if not member.isdir()}
            links = [path for path, member in listed.items() if not member.isfile() and not member.islnk()]
            file.seek(archive.offset)  # To tarfile, a cut or damaged header is the end.
            if not (end := file.read(1 << 20)) or end.strip(b"\0"):
                raise tarfile.ReadError("its members do not end as they should")
        else:
            listed, links = {path: path for path in archive.namelist() if not path.endswith("/")}, []
    if {"META-INF/manifest.xml", "word/document.xml"} & listed.keys():
        raise DataError(f"{name} is an OpenDocument or Word file; save it as .xlsx or CSV")
    if "[Content_Types].xml" in listed:
        return None
    warn_of_left_out(links, name, "links in an archive are not followed")
    members = {f"{name}/{posixpath.normpath(p).lstrip('/')}": listed[p] for p in listed.keys() - links}
    return data_among(list(members), name, opened), opened
