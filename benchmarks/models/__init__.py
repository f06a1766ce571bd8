"""The rows of datasets, their intake and evaluations."""

from benchmarks.models.datasets import Case, Dataset, Episode, Opening, Scope, from_stored, to_stored
from benchmarks.models.evaluations import Bench, CaseResult, Evaluation, Inspection, Rehearsal, Step, StoredRow
from benchmarks.models.exposure import Exposure
from benchmarks.models.intake import Drafting, Source, Tombstone, Upload, UploadedFile
from benchmarks.models.marks import BlindMark

__all__ = [
    "Bench",
    "BlindMark",
    "Case",
    "CaseResult",
    "Dataset",
    "Drafting",
    "Episode",
    "Evaluation",
    "Exposure",
    "Inspection",
    "Opening",
    "Rehearsal",
    "Scope",
    "Source",
    "Step",
    "StoredRow",
    "Tombstone",
    "Upload",
    "UploadedFile",
    "from_stored",
    "to_stored",
]
