"""What a member can do from a recall: ask another version, correct or forget an episode, and make it a case."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, timedelta, timezone
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data.forgotten import short
from benchmarks.models import Case
from deployments import flow, forgetting, stores
from deployments.models import Deployment
from deployments.recalls import LoggedRecall
from mstar_runtime.endpoint.bodies import chat_message
from mstar_runtime.errors import ModelError, ProgramError
from mstar_runtime.masking import Masker
from mstar_runtime.serving.failures import BadValue, JournalError, NotFound
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.records.recalls import Recalls
from mstar_runtime.serving.running.reading import Recalled
from mstar_runtime.serving.store.events import Event, parse_time
from mstar_runtime.text import clean_lines
from programs.models import Version
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import User


def ask(deployment: Deployment, by: User, recall: LoggedRecall, version: Version) -> Recalled:
    """Ask a version the recall's question, of the scope as it is now. That enters neither the log nor the memory."""
    body, now = recall.body, parse_time(recall.body["now"])
    if now:
        now = now.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=body.get("utc_offset", 0))))
    messages = [*map(chat_message, recall.earlier), {"role": "user", "content": body["question"]}]
    audit.record(deployment.team, by, f"asked {version} the question of the recall {recall.id}")
    with (
        _refusing(),
        _store_to_ask(deployment, version, recall.scope) as store,
        stores.memory_class(deployment, version)(store, mask=deployment.mask, keep_recalls_days=0) as memory,
    ):
        return memory.recall(messages, recall.scope, now=now)


def correct(deployment: Deployment, by: User, episode: Event, text: str) -> None:
    if not (text := clean_lines(text)).strip():
        raise Refused("An episode needs some text. To be rid of it, forget it.")
    with _refusing(), stores.opened(deployment) as memory:
        memory.update(episode.episode, text, episode.scope)
    audit.record(deployment.team, by, f"corrected an episode in the deployment {deployment}")


def forget(deployment: Deployment, by: User, episode: Event) -> None:
    """Forget an episode in the store. The team's datasets follow, as `flow.pass_on_forgettings` says."""
    with _refusing():
        forgetting.erase(deployment, by, episode.scope, [episode.episode])
    flow.ask(deployment)


def make_case(deployment: Deployment, by: User, recall: LoggedRecall, answer: str) -> None:
    """Give the right answer as the recall's feedback, from which the flow makes a case. It is no rating."""
    if not deployment.dataset:
        raise Refused(f"{deployment} has no linked dataset. Choose one on its Feedback tab.")
    if not (answer := clean_lines(answer).strip()):
        raise Refused("A case needs the right answer.")
    feedback = {"answer": Masker(deployment.mask).text(answer), "by_reviewer": recall.helped is not False}
    with _refusing(), stores.journal(deployment) as journal:
        Recalls(journal).give_feedback(recall.id, feedback, None)
    audit.record(deployment.team, by, f"gave the right answer to the recall {recall.id} of {deployment}")
    flow.ask(deployment)


def case_of(deployment: Deployment, recall: LoggedRecall) -> Case | None:
    if not (newest := deployment.dataset and deployment.dataset.versions.last()):
        return None
    return newest.cases.filter(scope__name=short(recall.scope), extra__recall=recall.id).first()


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except NotFound:
        raise Conflict("It was forgotten meanwhile, or has expired.") from None
    except (BadValue, JournalError, ModelError, ProgramError) as error:
        raise Refused(str(error)) from None


@contextmanager
def _store_to_ask(deployment: Deployment, version: Version, scope: str) -> Iterator[str | Path]:
    """Lend the store, or a copy of the scope for a program that would learn from being asked."""
    if "STATEFUL_READ" not in version.program.source:
        yield stores.location(deployment)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, "scope.sqlite3")
        with stores.journal(deployment) as journal, closing(Journal(path)) as copy, copy.database.transaction() as run:
            for table in ("events", "replies", "vectors"):
                for row in journal.run(f"SELECT * FROM {table} WHERE scope = ?", scope):
                    run(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
            copy.note("embedder", journal.fact("embedder"), run)
        yield path
