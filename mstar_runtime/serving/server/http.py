"""The memory protocol, with its OpenAPI description, and the MCP tools beside it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from ..failures import NotAScope
from ..memory import ServedMemory
from . import lanes, protocol, statuses
from .gate import Gate, Token, failure
from .protocol import Done, Page
from .tools import tools_for

OPEN_PATHS = ("/healthz", "/openapi.json")  # they hold nothing of a memory
Name = Annotated[str, Query(min_length=1)]
Limit = Annotated[int, Query(ge=1, le=protocol.MAX_PAGE)]
Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]


async def _served(request: Request) -> Any:
    return request.app.state.memory


async def _known_parameters(request: Request) -> None:
    _check_parameters(request, {parameter.alias for parameter in request.scope["route"].dependant.query_params})


def _check_parameters(request: Request, known: set[str]) -> None:
    """Refuse unknown and repeated parameters. An `id` that was ignored would have a whole scope forgotten."""
    for name in request.query_params:
        if name not in known:
            raise HTTPException(422, f"{request.method} {request.url.path} has no parameter `{name}`.")
        if len(request.query_params.getlist(name)) > 1:
            raise HTTPException(422, f"The parameter `{name}` is given more than once. Give one value.")


@dataclass(frozen=True)
class _McpAddress:
    """Refuses a connection whose address does not say whose memory it is, before a model is offered any tool."""

    app: ASGIApp
    needs_scope: bool

    async def __call__(self, connection: Scope, receive: Receive, send: Send) -> None:
        request = Request(connection)
        _check_parameters(request, {"scope"})
        scope = request.query_params.get("scope")
        if scope is None and self.needs_scope:
            raise HTTPException(422, "This address names no scope. Connect to /mcp?scope=NAME.")
        if scope is not None and not scope.strip():
            raise HTTPException(422, "This address's scope is empty. Connect to /mcp?scope=NAME.")
        await self.app(connection, receive, send)


Served = Annotated[ServedMemory, Depends(_served)]
_FAILURE: dict[str, Any] = {"model": protocol.Failure, "description": "The message says what is wrong."}
routes = APIRouter(
    prefix="/v1",
    dependencies=[
        Depends(HTTPBearer(auto_error=False)),  # for the description; the gate checks the token
        Depends(_known_parameters),
    ],
    responses={"4XX": _FAILURE, "5XX": _FAILURE},
)


@routes.post("/episodes")
@lanes.storage
def write(memory: Served, given: protocol.NewEpisode) -> protocol.Written:
    """Store an episode, which is durable when this answers. An id that the scope already has gets 409."""
    fields = given.model_dump(include={"scope", "id", "time", "outcome", "metadata"})
    return protocol.Written(id=memory.write(given.content, **fields))


@routes.put("/episodes")
@lanes.storage
def update(memory: Served, given: protocol.ChangedEpisode) -> protocol.Written:
    """Change an episode. Whatever is left out stays as it was."""
    fields = given.model_dump(include={"scope", "time", "outcome", "metadata"})
    memory.update(given.id, given.content, **fields)
    return protocol.Written(id=str(given.id))


@routes.get("/episodes")
@lanes.storage
def list_episodes(memory: Served, scope: Name, limit: Limit = 100, offset: Offset = 0) -> Page[protocol.Episode]:
    found = memory.episodes(scope=scope, limit=limit, offset=offset)
    return Page[protocol.Episode](items=[protocol.Episode.model_validate(each) for each in found])


@routes.delete("/episodes")
@lanes.storage
def forget_episode(memory: Served, scope: Name, episode: Annotated[Name, Query(alias="id")]) -> Done:
    memory.forget(scope=scope, episode=episode)
    return Done()


@routes.post("/recall")
async def recall(request: Request, memory: Served, given: protocol.Question) -> protocol.Recalled:
    """Give your agent `prompt`: it is what the program was scored with."""
    fields = given.model_dump(include={"scope", "now", "timeout"})
    found = await lanes.recalls.run(partial(memory.recall, given.content, **fields), only_for=request)
    return protocol.Recalled.model_validate(found)


@routes.post("/feedback")
@lanes.storage
def feedback(memory: Served, given: protocol.Feedback) -> Done:
    memory.feedback(given.recall, given.answer, given.helpful, given=given.given, comment=given.comment)
    return Done()


@routes.get("/scopes")
@lanes.storage
def list_scopes(memory: Served, limit: Limit = 100, offset: Offset = 0) -> Page[str]:
    return Page[str](items=memory.scopes(limit=limit, offset=offset))


@routes.delete("/scopes")
@lanes.storage
def forget_scope(memory: Served, scope: Name) -> protocol.Forgotten:
    """Forget a scope. One that holds nothing is no error, so check `found`."""
    with suppress(NotAScope):
        return protocol.Forgotten(found=memory.forget(scope=scope))
    return protocol.Forgotten(found=False)


@routes.get("/export")
@lanes.storage
def export(memory: Served, scope: Name) -> dict[str, Any]:
    """Return all that is kept of one scope."""
    return memory.export(scope)


async def health(memory: Served) -> protocol.Healthy:
    """Answers 200 while the store can be read and written."""
    try:
        await lanes.health.run(memory.check)
    except lanes.Busy:
        raise HTTPException(503, "The store did not answer in time.") from None
    except statuses.EXPECTED:  # its own words are not for strangers
        raise HTTPException(503, "The store cannot be read, or cannot be written.") from None
    return protocol.Healthy(version=memory.version)


def app_for(memory: ServedMemory, token: Token, max_bytes: int, *, any_scope: bool = False) -> FastAPI:
    """Build the server. With `any_scope`, a model at plain /mcp may name the scope of each call."""
    tools = tools_for(memory)
    mcp = tools.streamable_http_app(
        stateless_http=True,  # so that any of several hosts can answer
        json_response=True,
        max_request_body_size=max_bytes,
        # A page in a browser has no token, and behind a proxy the Host header may be anything.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    app = FastAPI(
        title="Mstar memory",
        version="1",
        docs_url=None,  # both pages would load scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lambda app: tools.session_manager.run(),
        strict_content_type=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.memory = memory
    app.include_router(routes)
    app.add_api_route("/healthz", health)
    address = _McpAddress(mcp, needs_scope=memory.scope is None and not any_scope)
    app.add_route("/mcp", address, ["POST"], include_in_schema=False)  # type: ignore[arg-type]
    app.add_middleware(Gate, token=token, max_bytes=max_bytes, open_paths=OPEN_PATHS)
    for kind in (RequestValidationError, HTTPException, Exception, *statuses.EXPECTED):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return failure(422, "; ".join(map(_complaint, error.errors())))
    if isinstance(error, HTTPException):
        unrouted = f"There is no route {request.method} {request.url.path}. /openapi.json lists them."
        return failure(error.status_code, unrouted if error.status_code in (404, 405) else error.detail, error.headers)
    if isinstance(error, statuses.EXPECTED):
        return failure(statuses.status_of(error), statuses.words_of(error))
    return failure(500, "The server failed. Its log says why.")


def _complaint(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not JSON: {error['ctx']['error']}"
    if isinstance(error.get("input"), bytes):
        return "Send the body as JSON, with Content-Type: application/json"
    field = error["loc"][1] if len(error["loc"]) > 1 else "the body"
    if error["type"] == "extra_forbidden":
        return f"{field}: there is no such field, and /openapi.json lists those that there are"
    return f"{field}: {error['msg'].removeprefix('Value error, ')}"
