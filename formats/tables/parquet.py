"""Reads rows from Parquet, with the values that the same table would have in JSON."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from formats.records import DataError
from formats.source import File, check_size
from formats.tables.json_tables import table_of
from formats.tables.table import Table, check_rows


def read_parquet(file: File) -> Table:
    import pyarrow
    import pyarrow.parquet

    with file.opened() as stream:
        try:
            stored = pyarrow.parquet.ParquetFile(stream)
            check_rows(file.name, stored.metadata.num_rows)
            groups = [stored.metadata.row_group(index) for index in range(stored.num_row_groups)]
            check_size(f"Unpacked, {file.name}", sum(group.total_byte_size for group in groups))
            size = 0
            for batch in stored.iter_batches(batch_size=64):  # a repeated value is stored once, so that understates
                size += batch.nbytes
                check_size(f"Unpacked, {file.name}", size)
            rows = (row for batch in stored.iter_batches(batch_size=1_024) for row in _rows(batch))
            return table_of(file.name, "row", enumerate(rows, 1))
        except (pyarrow.ArrowException, OSError, ValueError, KeyError) as error:
            raise DataError(f"{file.name} cannot be read as Parquet: {error}") from None


def without_padding(value: Any) -> Any:
    """Drop the empty keys of objects. Parquet gives each object in a column the keys of all the others."""
    if isinstance(value, list):
        return [without_padding(each) for each in value]
    if isinstance(value, dict):
        return {key: without_padding(each) for key, each in value.items() if each is not None}
    return value


def is_parquet(file: File) -> bool:
    return file.head(4) == b"PAR1"


def _rows(batch: Any) -> Iterator[dict[str, Any]]:
    names = batch.schema.names
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two columns are named {twice[0]!r}. Rename one.")
    for values in zip(*map(_values, batch.columns), strict=True):
        yield dict(zip(names, values, strict=True))


def _values(column: Any) -> list[Any]:
    import pyarrow

    if pyarrow.types.is_float32(column.type):  # widened directly, 0.1 becomes 0.10000000149
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    elif pyarrow.types.is_timestamp(column.type):  # Python's times have no nanoseconds
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    return [_plain(value) for value in column.to_pylist(maps_as_pydicts="strict")]


def _plain(value: Any) -> Any:
    """Decode text that was stored as bytes, and make NaN an empty cell."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
