from evolution.models import Comment, Patch
from mstar_runtime.text import clean
from programs.models import Program
from teams import audit
from teams.errors import Refused
from teams.models import User
from workers import push

MAX_CHARS = 10_000


def add(subject: Program | Patch, text: str, by: User) -> Comment:
    if not 0 < len(text := clean(text).strip()) <= MAX_CHARS:
        raise Refused(f"A comment needs 1 to {MAX_CHARS:,} characters.")
    if isinstance(subject, Program):
        return Comment.objects.create(team=subject.team, author=by, text=text, program=subject)
    comment = Comment.objects.create(team=subject.team, author=by, text=text, patch=subject)
    push.hint(subject.generation.run.lane)
    return comment


def delete(comment: Comment, by: User) -> None:
    audit.record(comment.team, by, f"deleted a comment by {comment.author or 'someone who has left'}")
    comment.delete()
    if comment.patch:
        push.hint(comment.patch.generation.run.lane)
