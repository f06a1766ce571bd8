"""What a program needs of its model."""

from programs.stages import constant

NEEDS_CHAT_MODEL = "NEEDS_CHAT_MODEL"


def unmet_need(source: str, *, builtin_reader: bool) -> str:
    """Say why the agent cannot do the program's job, which would make a score mislead, or return ""."""
    if builtin_reader and NEEDS_CHAT_MODEL in source and (task := constant(source, NEEDS_CHAT_MODEL)):
        doing = f" to {task}" if isinstance(task, str) else ""
        return f"This program needs a chat model{doing}, which the built-in reader cannot do. Choose another agent."
    return ""
