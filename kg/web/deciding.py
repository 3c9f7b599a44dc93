"""`POST /api/v1/<decision>`: a steward's decision, recorded under the name that the server checked."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Required

from pydantic import Field, StrictBool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from typing_extensions import TypedDict

from kg.errors import KgError
from kg.model.actors import name_key
from kg.model.findings import Severity
from kg.web.bodies import Bodies, read_json
from kg.web.queue import RequestQueue

_Text = Annotated[str, Field(min_length=1, max_length=10_000)]


class _Signed(TypedDict, total=False):
    agent: _Text


class _About(_Signed):
    id: _Text | list[_Text]


class _Decision(_About, total=False):
    evidence: _Text | None
    reason: _Text | None
    all: StrictBool


class _Justification(_About, total=False):
    evidence: Required[_Text]
    reason: Required[_Text]
    control: _Text | None


class _Clearance(_Signed, total=False):
    account: Required[_Text]
    tables: Required[_Text | list[_Text]]
    reason: Required[_Text]
    namespace: _Text | None
    evidence: _Text | None
    since: _Text | None
    until: _Text | None


DECISIONS: dict[str, Any] = {
    "confirm": _Decision,
    "retract": _Decision,
    "tombstone": _Decision,
    "justify": _Justification,
    "vouch": _Clearance,
}


def routes(store: Path, queue: RequestQueue) -> list[BaseRoute]:
    decide = partial(_decide, store, queue, Bodies(2**20, 16 * 2**20))
    return [Route(f"/api/v1/{verb}", partial(decide, verb), methods=["POST"]) for verb in DECISIONS]


async def _decide(store: Path, queue: RequestQueue, bodies: Bodies, verb: str, request: Request) -> Response:
    """409 if the rules refuse it. The body is the command's JSON either way."""
    arguments, name = await read_json(request, bodies, DECISIONS[verb]), request.user.name
    if request.query_params:
        raise KgError(f"{verb} takes its options in the JSON body, and not in the URL")
    if name_key(arguments.pop("agent", name)) != name_key(name):
        raise KgError(f"a decision is recorded under the caller's own name, which is {name}. Leave out agent")
    result = await queue.run(lambda: getattr(request.user.acting_on(store), verb)(agent=name, **arguments))
    refused = any(finding.severity is Severity.VIOLATION for finding in result.findings)
    return JSONResponse(result.to_json(), 409 if refused else 200)
