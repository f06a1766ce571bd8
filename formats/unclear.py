"""A file that can be read once a person says how."""

from collections.abc import Sequence

from formats.records import DataError


class Unclear(DataError):
    """Its text is for the command line. A page or the API words `advice` for its own way to set `option`."""

    def __init__(self, cause: str, advice: str, option: str, example: str, names: Sequence[str] = ()) -> None:
        super().__init__(cause, advice, option, example, names)
        self.cause, self.advice, self.option, self.example = cause, advice, option, example
        self.names = tuple(names)  # the zones, or the table, that are asked about

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}, as with --{self.option.replace('_', '-')} {self.example}."
