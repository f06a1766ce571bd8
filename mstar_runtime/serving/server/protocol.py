"""The bodies of the memory protocol."""

from datetime import datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from ..inputs import NAME_BYTES

MAX_TIMEOUT = 600
MAX_PAGE = 1_000
T = TypeVar("T")


Name = Annotated[str, Field(min_length=1, max_length=NAME_BYTES)]
Scope = Annotated[Name | int, Field(description="Whose memory it is: a user, an account or a project.")]
Time = Annotated[str | float | None, Field(description="ISO 8601, or seconds since 1970.")]
Messages = Annotated[
    list[dict[str, JsonValue]] | None,
    Field(min_length=1, description="Chat messages as OpenAI has them, with content parts and tool calls."),
]
Deployed = Annotated[
    str, Field(description="The version, such as support@2. Only a deployment gives it.", exclude_if=lambda it: not it)
]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class NewEpisode(_Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"scope": "acme", "text": "We moved to Leeds."}]})

    scope: Scope
    text: str | None = None
    messages: Messages = None
    id: Name | int | None = None
    time: Time = None
    outcome: str | None = None
    metadata: dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.text is None) == (self.messages is None):
            raise ValueError("Send either `text` or `messages`.")
        return self

    @property
    def content(self) -> Any:
        return self.messages or self.text


class ChangedEpisode(NewEpisode):
    model_config = ConfigDict(json_schema_extra={"examples": [{"scope": "acme", "id": "e1", "text": "To York."}]})

    id: Name | int

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if self.text is not None and self.messages is not None:
            raise ValueError("Send either `text` or `messages`.")
        return self


class Question(_Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"scope": "acme", "question": "Where are we?"}]})

    scope: Scope
    question: str | None = None
    messages: Messages = None
    now: Time = None
    timeout: Annotated[float | None, Field(ge=0, le=MAX_TIMEOUT, description="Seconds, or else 30.")] = None

    @model_validator(mode="after")
    def _asks(self) -> Self:
        if self.question is None and self.messages is None:
            raise ValueError("Send `question`, `messages` or both.")
        return self

    @property
    def content(self) -> Any:
        """Beside a question, `messages` may or may not end with it."""
        if self.question is None or self.messages is None:
            return self.messages or self.question
        asked = {"role": "user", "content": self.question}
        return self.messages if asked.items() <= self.messages[-1].items() else [*self.messages, asked]


class Feedback(_Body):
    recall: Annotated[Name, Field(description="The id of a recall.")]
    answer: Annotated[str | None, Field(description="The right answer.")] = None
    helpful: bool | None = None
    given: Annotated[str | None, Field(description="The answer that the agent gave.")] = None
    comment: str | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(each is None for each in (self.answer, self.helpful, self.given, self.comment)):
            raise ValueError("Send `answer` or `helpful`, or else `given` or `comment`.")
        return self


class _Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Written(_Reply):
    id: str


class Recalled(_Reply):
    id: str
    text: str
    prompt: Annotated[str, Field(description="The text, the standing knowledge and the instruction, as scored.")]
    sources: Annotated[list[str], Field(description="The ids of the episodes that the program cited.")]
    degraded: Annotated[str, Field(description="Empty, or why this recall may be worse than usual.")]
    version: Deployed = ""


class Episode(_Reply):
    id: str
    text: str
    time: datetime | None
    outcome: str | None
    metadata: dict[str, Any]


class Page(_Reply, Generic[T]):
    items: list[T]


class Done(_Reply):
    ok: bool = True


class Healthy(Done):
    version: Deployed = ""


class Forgotten(Done):
    found: bool = Field(description="False if the scope had no episode, as when its name is misspelt.")


class Problem(_Reply):
    code: str
    message: str


class Failure(_Reply):
    error: Problem
