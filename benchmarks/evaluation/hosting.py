"""What Mstar does for an outside memory under evaluation: it keeps what that has built, and shows its progress."""

import base64
import hashlib

from baselines.kinds.base import Built, Host
from benchmarks.models import Bench
from programs.models import Program
from providers.billing import replies
from providers.models import StoredReply
from workers import jobs
from workers.lease import Lease
from workers.runner import Interrupted

STAGE = "built"


class DatasetHost(Host):
    """Keeps what was built as a stored reply, so that a deletion, a forgetting or `prune` removes its text too."""

    def __init__(self, program: Program, bench: Bench, lease: Lease | None) -> None:
        self._program, self._bench, self._lease = program, bench, lease

    def load(self, name: str) -> Built | None:
        row = StoredReply.objects.filter(key=self._key(name)).first()
        return Built(base64.b64decode(row.text), row.usage["seconds"]) if row else None

    def save(self, name: str, built: Built) -> None:
        row = StoredReply(
            key=self._key(name),
            team_id=self._bench.team_id,
            dataset_id=self._bench.dataset_id,
            model=self._program.kind,
            stage=STAGE,
            messages=[],
            text=base64.b64encode(built.content).decode(),
            usage={"seconds": built.seconds},
        )
        replies.store([row], self._lease)

    def report(self, doing: str) -> None:
        if self._lease and jobs.report(self._lease, doing).paused and doing:
            raise Interrupted("The work was paused.")

    def _key(self, name: str) -> str:
        """Return the key of a build. A new `version` builds afresh, for a base model that changed under its name."""
        version = self._program.options.get("version", "")
        parts = [STAGE, str(self._bench.dataset_id), self._program.kind, name, *filter(None, [version])]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()
