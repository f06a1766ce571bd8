"""Cuts the API's lists into pages, by `limit` and `offset`."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from ninja import Schema
from pydantic import Field

Row = TypeVar("Row", bound=Model)


class Page(Schema):
    items: list[dict[str, Any]]
    count: int


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1_000)
    offset: int = Field(0, ge=0, le=2**31)

    def of(self, rows: QuerySet[Row], report: Callable[[Row], dict[str, Any]]) -> Page:
        return Page(items=[report(row) for row in rows[self.offset : self.offset + self.limit]], count=rows.count())
