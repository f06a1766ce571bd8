"""Serves Mstar's memory protocol in front of Hindsight, so that Hindsight can be scored as a baseline.

    python examples/hindsight.py http://127.0.0.1:8888
    mstar compare http://127.0.0.1:8101 hybrid-search --dataset sample

It keeps nothing itself. Each scope is a bank, and a request's bearer token is passed on to Hindsight.
"""

import argparse
import hashlib
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import Annotated, Any

import httpx2
import uvicorn
from fastapi import FastAPI, Header, Query, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

Token = Annotated[str | None, Header()]
Found = tuple[str, str]  # a passage's day, which may be empty, and its text


class Episode(BaseModel):
    scope: str = Field(min_length=1)
    id: str
    text: str
    time: datetime | None = None
    outcome: str = ""


class Question(BaseModel):
    scope: str = Field(min_length=1)
    question: str
    now: datetime | None = None


def passages(text: str, size: int) -> list[str]:
    """Join neighbouring lines into passages of up to `size` characters. A longer line stays whole."""
    made: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if made and len(made[-1]) + len(line) < size:
            made[-1] += f"\n{line}"
        else:
            made.append(line)
    return made


def fill(ranked: Iterable[Found], room: int) -> str:
    """Show the best passages that fit in `room` characters. The best is cut short if it alone is too long."""
    chosen: list[Found] = []
    for found in ranked:
        if not chosen or len(by_day([*chosen, found])) <= room:
            chosen.append(found)
    return by_day(chosen)[:room]


def by_day(chosen: list[Found]) -> str:
    """List passages under their days, oldest first."""
    lines = []
    for day, group in groupby(sorted(chosen, key=lambda found: found[0]), key=lambda found: found[0]):
        if day:
            lines.append(f"[{day}]")
        lines += [text for _, text in group]
    return "\n".join(lines)


def adapter(hindsight: httpx2.Client, read_chars: int, passage_chars: int) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None)

    def send(method: str, scope: str, route: str, token: str | None, body: object = None) -> httpx2.Response:
        # A hash is safe in an address, whatever the scope's name, and cannot name a bank of yours.
        bank = f"mstar-{hashlib.sha256(scope.encode()).hexdigest()[:32]}"
        headers = {"Authorization": token} if token else {}
        return hindsight.request(method, f"/v1/default/banks/{bank}{route}", json=body, headers=headers)

    @app.post("/v1/episodes")
    def write(given: Episode, authorization: Token = None) -> dict[str, str]:
        # Hindsight answers with times in UTC, so the local day goes along as metadata.
        shared = {
            "document_id": given.id,
            "timestamp": given.time.isoformat() if given.time else "unset",
            "metadata": {"day": f"{given.time:%Y-%m-%d}" if given.time else ""},
        }
        text = f"{given.text}\nOutcome: {given.outcome}" if given.outcome else given.text
        items = [{"content": passage} | shared for passage in passages(text, passage_chars)]
        send("POST", given.scope, "/memories", authorization, {"items": items}).raise_for_status()
        return {"id": given.id}

    @app.post("/v1/recall")
    def recall(given: Question, authorization: Token = None) -> dict[str, str]:
        body = {"query": given.question, "query_timestamp": given.now and given.now.isoformat()}
        reply = send("POST", given.scope, "/memories/recall", authorization, body)
        if reply.status_code == 404 and "Bank '" in reply.text:  # a bank exists only after its first write
            return {"text": ""}
        return {"text": fill(map(_found, reply.raise_for_status().json()["results"]), read_chars)}

    @app.delete("/v1/scopes")
    def forget(scope: Annotated[str, Query(min_length=1)], authorization: Token = None) -> dict[str, bool]:
        send("DELETE", scope, "", authorization).raise_for_status()
        return {"ok": True}

    app.add_exception_handler(httpx2.HTTPError, _explain)
    return app


def _found(result: dict[str, Any]) -> Found:
    day = (result.get("metadata") or {}).get("day") or (result.get("mentioned_at") or "")[:10]
    return day, result["text"]


def _explain(request: Request, error: Exception) -> JSONResponse:
    """Pass a failure on with its status, so that Mstar never scores it as an empty recall."""
    if isinstance(error, httpx2.HTTPStatusError):
        status, message = error.response.status_code, f"Hindsight said: {error.response.text}"
    else:
        status, message = 503, f"Hindsight did not answer: {error}"
    return JSONResponse({"error": {"message": message}}, status)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve Mstar's memory protocol in front of Hindsight.")
    parser.add_argument("address", help="Hindsight's, such as http://127.0.0.1:8888")
    parser.add_argument("--port", type=int, default=8101, help="default: %(default)s")
    parser.add_argument("--read-chars", type=int, default=2_200, help="of a recall; default: %(default)s")
    parser.add_argument("--passage-chars", type=int, default=0, help="join lines up to this size; default: never")
    options = parser.parse_args()
    with httpx2.Client(base_url=options.address, timeout=600) as client:
        served = adapter(client, options.read_chars, options.passage_chars)
        uvicorn.run(served, host="127.0.0.1", port=options.port, log_level="warning")
