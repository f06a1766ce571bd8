"""Opens the files of a dataset, wherever they came from: a path, a folder, an archive or an upload."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import IO, Any

from isal import igzip, isal_zlib  # several times as fast as gzip, which matters where a size has to be counted

from formats.json_shape import is_deeper
from formats.records import DataError, Unclear
from programs.text_files import encoding_of

MAX_FILE_BYTES = 1024**3  # also once unpacked
MAX_TOTAL_BYTES = 4 * 1024**3
MAX_FILES = 100_000
MAX_DEPTH = 800  # of JSON, which leaves room on Python's stack to read it and to write it again
TOO_DEEP = f"it is nested too deeply (the limit is {MAX_DEPTH} levels)"
_PIECE = 1024**2
_GZIP = b"\x1f\x8b"
_BAD_PACKING = (zlib.error, isal_zlib.error, zipfile.BadZipFile)
_BROKEN: tuple[Any, ...] = (*_BAD_PACKING, OSError, EOFError, RuntimeError, ValueError)


@dataclass(frozen=True)
class File:
    name: str  # its path inside the folder or archive, without any ".gz"
    size: int  # once any gzip is unpacked
    opener: Callable[[], IO[bytes]]
    encoding: str = ""  # as a person stated it
    read_as: set[str] = field(default_factory=set, init=False, compare=False)  # its encoding, once its text is read

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def head(self, size: int = 200_000) -> bytes:
        with self.opened() as stream:
            return stream.read(size)

    def mentions(self, *keys: str) -> bool:
        """Tell whether its start holds each of these JSON keys."""
        start = self.head().replace(b"\0", b"")
        return all(f'"{key}"'.encode() in start for key in keys)

    def read(self) -> bytes:
        with self.opened() as stream:
            return stream.read()

    def pieces(self) -> Iterator[bytes]:
        with self.opened() as stream:
            yield from iter(partial(stream.read, _PIECE), b"")

    def has_more_lines(self, limit: int) -> bool:
        counts = accumulate(piece.count(b"\n") or piece.count(b"\r") for piece in self.pieces())
        return self.size > limit and any(count >= limit for count in counts)

    def start(self) -> str:
        """Return enough of the text to tell its shape by."""
        with self.lines() as lines:
            return lines.read(200_000).removeprefix("\ufeff")

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        """Open the text for a quick look. The encoding is told from its start, and bad bytes are replaced."""
        encoding = self._stated_encoding() or encoding_of(self.head())
        with self.opened() as stream:
            yield io.TextIOWrapper(stream, encoding, errors="replace", newline="")

    def text(self) -> str:
        data = self.read()
        encoding = self._stated_encoding() or encoding_of(data)
        self.read_as.add(encoding)
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            line = len(data[: getattr(error, "start", 0) + 1].splitlines())
            cause = f"{self.name}, line {line}: this is not {encoding} text."
            raise Unclear(cause, "Name its encoding", "encoding", "cp1252") from None

    def _stated_encoding(self) -> str:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise DataError(f"There is no encoding {self.encoding!r}. Try utf-8, cp1252 or gb18030.") from None
        return self.encoding

    def json(self) -> Any:
        return parse_json(self.text(), self.name)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as raw:
                packed = raw.read(2) == _GZIP
                raw.seek(0)
                yield igzip.GzipFile(fileobj=raw) if packed else raw  # type: ignore[misc, no-untyped-call]
        except _BROKEN as error:
            raise DataError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from None


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    pieces = (text[at : at + _PIECE].encode(errors="replace") for at in range(0, len(text), _PIECE))
    if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper(pieces, MAX_DEPTH):
        raise DataError(f"{name}, line {first_line}: {TOO_DEEP}.")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise DataError(f"{name}, {place}: this is not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise DataError(f"{name}, line {first_line}: {TOO_DEEP}.") from None
    except ValueError:
        raise DataError(f"{name}, line {first_line}: a number has too many digits.") from None


def check_size(name: str, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise DataError(f"{name} holds more than {limit // 1024**3} GB, which is the limit. Load a part of it.")


def files_at(paths: Iterable[Path], encoding: str = "") -> list[File]:
    files = []
    for path in paths:
        try:
            members = _walk(path) if path.is_dir() else [path]
            for member in members:
                name = member.relative_to(path.parent).as_posix() if path.name else member.as_posix()
                files.append(File(name, member.stat().st_size, partial(_open, member), encoding))
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    return _unpacked(files)


def files_in(uploads: Iterable[tuple[str, bytes]], encoding: str = "") -> list[File]:
    return _unpacked([File(name, len(data), partial(io.BytesIO, data), encoding) for name, data in uploads])


def open_archive(file: File) -> zipfile.ZipFile:
    _entries(file)
    return zipfile.ZipFile(io.BytesIO(file.read()))


def _entries(file: File) -> list[zipfile.ZipInfo]:
    """List an archive's entries from its end, so that one which is past a limit is never held whole."""
    with file.opened() as stream:
        stream.seek(max(0, stream.seek(0, io.SEEK_END) - 200))
        if len(end := stream.read().partition(b"PK\x06\x06")[2]) >= 36:  # a zip64 states its count here
            _check_count(struct.unpack_from("<Q", end, 28)[0] // 3)  # folders and hidden files are no files
        try:
            entries = zipfile.ZipFile(stream).infolist()
        except _BROKEN as error:
            raise DataError(f"Cannot unpack {file.name}: {error}.") from None
    if len(entries) > MAX_FILES:
        _check_count(sum(not (entry.is_dir() or _hidden(entry.filename.split("/"))) for entry in entries))
    check_size(f"Unpacked, {file.name}", sum(entry.file_size for entry in entries), MAX_TOTAL_BYTES)
    return entries


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _walk(folder: Path) -> list[Path]:
    members = []
    for member in folder.rglob("*"):
        if member.is_file() and not _hidden(member.relative_to(folder).parts):
            members.append(member)
            _check_count(len(members))
    return sorted(members)


def _unpacked(given: list[File]) -> list[File]:
    files: list[File] = []
    for file in given:
        check_size(file.name, file.size)
        files += _members(file) if file.suffix == ".zip" else [file]
    _check_count(len(files))
    if not files:
        raise DataError("There is no file to load: the folder or archive is empty.")
    _check_total(file.size for file in files)
    stated = [_stated_size(file) for file in files]
    _check_total(size for size, _ in stated)
    total, measured = sum(size for size, packed in stated if not packed), []
    for file, (_, packed) in zip(files, stated, strict=True):
        size = 0 if packed else file.size
        for piece in file.pieces() if packed else ():  # a gzip states only its last part's size, and may lie
            size += len(piece)
            total += len(piece)
            check_size(f"Unpacked, {file.name}", size)
            _check_total([total])
        measured.append(replace(file, name=file.name.removesuffix(".gz"), size=size))
    return measured


def _stated_size(file: File) -> tuple[int, bool]:
    """Return the size that the file claims to unpack to, and whether it is a gzip."""
    if file.suffix in (".xlsx", ".xlsm") and file.head(2) == b"PK":
        size, packed = sum(entry.file_size for entry in _entries(file)), False
    else:
        with file.opened() as stream:
            size, packed = file.size, isinstance(stream, igzip.GzipFile)
            if packed:
                with file.opener() as raw:
                    raw.seek(max(0, file.size - 4))
                    size = int.from_bytes(raw.read(4), "little")
                size = size if size <= 1_032 * file.size else 0  # more than deflate can do: it is cut short
    if size > MAX_FILE_BYTES and packed:  # the last bytes of one that is cut short can be any number
        raise DataError(
            f"Unpacked, {file.name} holds more than {MAX_FILE_BYTES // 1024**3} GB, which is the limit, "
            "or else it is cut short. Load a part of it."
        )
    check_size(f"Unpacked, {file.name}", size)
    return size, packed


def _check_total(sizes: Iterable[int]) -> None:
    check_size("Unpacked, the dataset", sum(sizes), MAX_TOTAL_BYTES)


def _members(file: File) -> Iterator[File]:
    """Yield an archive's files. None is written to disk, so their names cannot point anywhere."""
    archive = open_archive(file)
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        name = member.filename.replace("\\", "/")
        if not member.is_dir() and not _hidden(PurePosixPath(name).parts):
            check_size(name, member.file_size)
            yield File(name, member.file_size, partial(archive.open, member), file.encoding)


def _hidden(parts: Iterable[str]) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise DataError(f"There are more than {MAX_FILES:,} files, which is the limit. Join them into one table.")
