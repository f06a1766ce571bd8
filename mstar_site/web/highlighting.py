"""Source and diffs as HTML, with every character of the source escaped."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

CONTEXT_LINES = 3
_CLASSES = (
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (String, "string"),
    (Number, "number"),
    (Comment, "comment"),
    (Name.Function, "name"),
    (Name.Class, "name"),
)


def code(source: str) -> SafeString:
    rows = (f"<div><i>{number}</i><p>{line}</p></div>" for number, line in enumerate(_lines(source), 1))
    return mark_safe(f'<div class="code">{"".join(rows)}</div>')


def diff(after: str, before: str) -> SafeString:
    rows = "".join(_diff_rows(before, after))
    return mark_safe(f'<div class="code">{rows}</div>' if rows else '<p class="quiet">There is no difference.</p>')


def _diff_rows(before: str, after: str) -> Iterator[str]:
    old, new = _lines(before), _lines(after)
    matcher = SequenceMatcher(None, before.rstrip("\n").split("\n"), after.rstrip("\n").split("\n"), autojunk=False)
    for index, group in enumerate(matcher.get_grouped_opcodes(CONTEXT_LINES)):
        if index:
            yield '<div class="gap"><i>⋯</i></div>'
        for tag, old_start, old_end, new_start, new_end in group:
            if tag != "equal":
                for line in old[old_start:old_end]:
                    yield f'<div class="removed"><i></i><i>-</i><p>{line}</p></div>'
            kind, sign = ("same", "") if tag == "equal" else ("added", "+")
            for number, line in enumerate(new[new_start:new_end], new_start + 1):
                yield f'<div class="{kind}"><i>{number}</i><i>{sign}</i><p>{line}</p></div>'


@lru_cache(maxsize=64)
def _lines(source: str) -> list[str]:
    lines = [""]
    for _, kind, text in PythonLexer().get_tokens_unprocessed(source.rstrip("\n") + "\n"):
        name = next((name for parent, name in _CLASSES if kind in parent), "")
        for index, part in enumerate(text.split("\n")):
            if index:
                lines.append("")
            lines[-1] += f'<span class="tk-{name}">{escape(part)}</span>' if name and part else escape(part)
    return lines[:-1]
