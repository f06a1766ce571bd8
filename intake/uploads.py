"""Keeps an upload in the database until a worker has imported it."""

import time
from collections.abc import Iterable
from dataclasses import asdict, replace

from django.core.exceptions import PermissionDenied
from django.db import transaction

from benchmarks.data import datasets
from benchmarks.models import Dataset, Upload, UploadedFile
from formats.base import Options
from formats.source import File, files_in
from intake import catalogue, loading
from mstar_runtime.text import clean
from teams.errors import Refused
from teams.models import Team, User
from workers import jobs, push
from workers.lease import Lease
from workers.models import Lane

MAX_UPLOAD_BYTES = 400 * 1024**2
PART_BYTES = 8 * 1024**2


def check_total(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise Refused(
            f"An upload may have {MAX_UPLOAD_BYTES // 1024**2} MB. Compress it, or use `mstar load` on the server."
        )


def receive(team: Team, by: User, files: Iterable[tuple[str, bytes]], name: str = "") -> Upload:
    """Store uploaded files in parts, so that none holds the write lock for long."""
    upload = Upload.objects.create(
        team=team, author=by, lane=Lane.objects.create(team=team, label="Import", urgent=True)
    )
    try:
        for each, data in files:
            name = name or datasets.name_for(each[-200:])
            for start in range(0, len(data) or 1, PART_BYTES):
                upload.files.create(name=clean(each)[-200:], data=data[start : start + PART_BYTES], continues=start > 0)
    except BaseException:
        discard(upload)
        raise
    upload.name = name or datasets.name_for("")
    upload.save()
    return upload


def files_of(upload: Upload, options: Options) -> list[File]:
    files: list[tuple[str, list[bytes]]] = []
    for part in upload.files.order_by("pk"):
        if not part.continues:
            files.append((part.name, []))
        files[-1][1].append(bytes(part.data))
    return files_in(((name, b"".join(parts)) for name, parts in files), options.encoding)


@transaction.atomic
def submit(upload: Upload, name: str, options: Options, append: bool = False) -> None:
    upload.append = append
    upload.name, upload.options, upload.error, upload.progress = datasets.checked_name(name), asdict(options), "", 0
    upload.save()
    jobs.request(upload.lane, perform, upload.pk)


@transaction.atomic
def fetch(team: Team, by: User, key: str, options: Options) -> Upload:
    if key not in catalogue.BENCHMARKS:
        raise Refused(f"There is no benchmark {key!r}. Choose one of: {', '.join(catalogue.BENCHMARKS)}.")
    upload = receive(team, by, [], key)
    upload.benchmark = key
    submit(upload, "-".join(filter(None, [key, options.subset.lower()])), options)
    return upload


def perform(upload_id: int, lease: Lease) -> None:
    upload = Upload.objects.filter(pk=upload_id).first()
    if upload is None:
        return
    if upload.dataset_id:
        _drop_files(upload)
        return
    options = Options(**upload.options)
    target = loading.Target(upload.team, upload.name, upload.append, options.scorer, upload.author, options.mask)

    def link(dataset: Dataset) -> None:
        Upload.objects.filter(pk=upload_id).update(dataset=dataset, progress=None)

    try:
        benchmark = catalogue.BENCHMARKS.get(upload.benchmark)
        files = catalogue.fetch(benchmark, _Reporter(upload)) if benchmark else files_of(upload, options)
        contents = loading.read(files, replace(options, format=benchmark.format) if benchmark else options, target)
        loaded = loading.load(contents, target, datasets.Commit(lease.saving, link))
    except (Refused, PermissionDenied) as error:
        Upload.objects.filter(pk=upload_id).update(error=clean(str(error)), progress=None)
        return
    Upload.objects.filter(pk=upload_id).update(outcome=[*loaded.sentences(), *loaded.erased.notes])
    _drop_files(upload)


def discard(upload: Upload) -> None:
    _drop_files(upload)
    upload.lane.delete()


def _drop_files(upload: Upload) -> None:
    for pk in list(upload.files.values_list("pk", flat=True)):
        UploadedFile.objects.filter(pk=pk).delete()


class _Reporter:
    def __init__(self, upload: Upload) -> None:
        self._upload, self._last = upload, 0.0

    def __call__(self, name: str, share: float) -> None:
        if time.monotonic() - self._last > 0.3:
            self._last = time.monotonic()
            Upload.objects.filter(pk=self._upload.pk).update(progress=share)
            push.hint(self._upload.lane)
