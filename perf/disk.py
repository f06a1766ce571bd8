"""What each finished run in MSTAR_HOME keeps in the database, without its indexes. Run: python -m perf.disk"""

from perf.harness import start_django

start_django()
from benchmarks.models import CaseResult  # noqa: E402
from evolution.models import Run  # noqa: E402
from providers.models import StoredReply  # noqa: E402


def megabytes(rows) -> float:
    return sum(len(str(value).encode()) for row in rows.values_list().iterator() for value in row) / 1e6


if __name__ == "__main__":
    replies = StoredReply.objects.all()
    print(f"a stored reply, with its request: {1_000 * megabytes(replies) / replies.count():.1f} KB")
    for run in Run.objects.filter(status=Run.Status.FINISHED):
        results = CaseResult.objects.filter(evaluation__account=run.account)
        print(f"{run} ({run.name}): {results.count():,} results with their traces, {megabytes(results):.1f} MB")
