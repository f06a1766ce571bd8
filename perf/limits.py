"""How fast, and in how much memory, a file past each limit is refused. Run: python -m perf.limits

Each file is read in a process of its own, as `mstar load` reads it, without the start of Django.
"""

import gzip
import io
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

ROWS = 6_000_000
READER = """
import re, sys, time
from pathlib import Path
from formats import read_files
from formats.base import Options
from formats.source import files_at
from formats.records import DataError
try:
    read_files(files_at([Path(sys.argv[1])]), Options())
    outcome = "loaded"
except DataError as error:
    outcome = str(error)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) // 1024
print(peak, f"{time.process_time():.1f}", outcome)
"""


def packed(megabytes: int) -> bytes:
    file = io.BytesIO()
    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=6) as stream:
        for _ in range(megabytes):
            stream.write(b"a" * 1024**2)
    return file.getvalue()


def zipped(members: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def eight(data: bytes) -> bytes:
    return zipped({f"{number}.txt.gz": data for number in range(8)})


def parquet(value: str, rows: int) -> bytes:
    import pyarrow
    import pyarrow.parquet

    file, column = io.BytesIO(), pyarrow.DictionaryArray.from_arrays([0] * rows, [value])
    pyarrow.parquet.write_table(pyarrow.table({"text": column}), file, store_schema=False)
    return file.getvalue()


FILES: dict[str, Callable[[], bytes]] = {
    "eight-gzips.zip": lambda: eight(packed(900)),
    "eight-gzips-that-understate.zip": lambda: eight(packed(1) * 900),
    "gzip-that-understates.txt.gz": lambda: packed(1) * 2_000,
    "rows.csv.gz": lambda: gzip.compress(b"text\n" + b"a\n" * ROWS),
    "rows.jsonl.gz": lambda: gzip.compress(b'{"text":"a"}\n' * ROWS),
    "rows.json.gz": lambda: gzip.compress(b"[" + b'{"text":"a"},' * ROWS + b"{}]"),
    "traces.jsonl.gz": lambda: gzip.compress(b'{"id":1,"trace_id":1,"start_time":0,"type":"SPAN"}\n' * ROWS, 1),
    "chats.jsonl.gz": lambda: gzip.compress(b'{"user":"u","messages":[{"role":"user","content":"a"}]}\n' * ROWS, 1),
    "rows.parquet": lambda: parquet("a", ROWS),
    "repeated-value.parquet": lambda: parquet("a" * 100_000, 20_000),
    "many-files.zip": lambda: zipped({f"{number}.txt": b"a" for number in range(110_000)}),
    "801-levels.json": lambda: b'{"text":' + b"[" * 800 + b"1" + b"]" * 800 + b"}",
    "800-levels.json": lambda: b'{"text":' + b"[" * 799 + b"1" + b"]" * 799 + b"}",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or FILES:
            size = (path := Path(folder, name)).write_bytes(FILES[name]())
            start = time.monotonic()
            said = subprocess.check_output([sys.executable, "-c", READER, path], text=True)
            seconds, (megabytes, busy, outcome) = time.monotonic() - start, said.strip().split(" ", 2)
            print(
                f"{name:32} {size / 1e3:7,.0f} KB {seconds:4.1f} s ({busy} s of CPU) {megabytes:>4} MB  {outcome}",
                flush=True,
            )
