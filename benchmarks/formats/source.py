"""The files of a dataset, wherever they came from: a path, a folder, an archive or an upload."""

import codecs
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from benchmarks.records import DataError

MAX_FILE_BYTES = 1024**3  # also once unpacked
MAX_TOTAL_BYTES = 4 * 1024**3
MAX_FILES = 100_000
TOO_DEEP = "it is nested too deeply (the limit is about 900 levels)"
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_BROKEN = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError)


@dataclass(frozen=True)
class File:
    name: str  # its path inside the folder or archive, without any ".gz"
    size: int
    opener: Callable[[], IO[bytes]]
    encoding: str = ""  # as a person stated it

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def head(self, size: int = 200_000) -> bytes:
        with self._opened() as stream:
            return stream.read(size)

    def mentions(self, *keys: str) -> bool:
        """Whether its start holds each of these JSON keys."""
        start = self.head().replace(b"\0", b"")
        return all(f'"{key}"'.encode() in start for key in keys)

    def read(self) -> bytes:
        with self._opened() as stream:
            if isinstance(stream, gzip.GzipFile):  # it declares no size that can be trusted
                check_size(self.name, stream.seek(MAX_FILE_BYTES + 1))
                stream.seek(0)
            return stream.read()

    def text(self) -> str:
        data = self.read()
        encoding = self.encoding or _encoding_of(data, self.name)
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise DataError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or gb18030.") from None
        except UnicodeError as error:
            line = data[: getattr(error, "start", 0)].count(b"\n") + 1
            raise DataError(
                f"{self.name}, line {line}: this is not {encoding} text. Name its encoding with --encoding."
            ) from None

    def json(self) -> Any:
        return parse_json(self.text(), self.name)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as raw:
                packed = raw.read(2) == b"\x1f\x8b"
                raw.seek(0)
                yield gzip.GzipFile(fileobj=raw) if packed else raw  # type: ignore[misc]
        except _BROKEN as error:
            raise DataError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from None


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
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
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.read()))
    except _BROKEN as error:
        raise DataError(f"Cannot unpack {file.name}: {error}.") from None
    check_size(f"Unpacked, {file.name}", sum(member.file_size for member in archive.infolist()), MAX_TOTAL_BYTES)
    return archive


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
    check_size("The dataset", sum(file.size for file in files), MAX_TOTAL_BYTES)
    if not files:
        raise DataError("There is no file to load: the folder or archive is empty.")
    return [File(file.name.removesuffix(".gz"), file.size, file.opener, file.encoding) for file in files]


def _members(file: File) -> Iterator[File]:
    """Members are read in place and never written to disk, so their names cannot point anywhere."""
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


def _encoding_of(data: bytes, name: str) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    for encoding, zeros in (("utf-16-le", data[1:200:2]), ("utf-16-be", data[0:200:2])):
        if zeros.count(0) > len(zeros) / 2:
            return encoding
    try:
        data.decode()
    except UnicodeDecodeError:
        return _legacy_encoding(data, name)
    return "utf-8"


def _legacy_encoding(data: bytes, name: str) -> str:
    """Western text has its accents one at a time. A guesser mistakes short samples of it for other alphabets."""
    from charset_normalizer import from_bytes

    sample = data[:1_000_000]
    high = [index for index, byte in enumerate(sample) if byte > 127]
    if 2 * sum(character > "\x7f" for character in sample.decode(errors="ignore")) > len(high) / 2:
        return "utf-8"  # and damaged: decoding it will name the line
    if sum(sample[index - 1] > 127 for index in high) <= len(high) / 4:
        return "cp1252"
    if best := from_bytes(sample).best():
        return best.encoding
    raise DataError(
        f"{name} is not text in an encoding that can be told. Save it as UTF-8, or name it with --encoding."
    )
