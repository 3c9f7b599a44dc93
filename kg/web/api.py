"""`GET /api/v1/<command>`: each question's JSON, as the command line gives it."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from kg.errors import KgError
from kg.model.results import with_commit
from kg.web import parameters
from kg.web.queue import RequestQueue
from kg.web.view import View

# Required and optional parameters. They are listed, not read off the verbs, since some verbs also take files' paths.
QUESTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "datasets": ((), ("text", "namespace")),
    "runs": ((), ("run", "pipeline", "last")),
    "edges": ((), ("run", "compact")),
    "trace": (("name",), parameters.TRACE),
    "impact": (("name",), parameters.TRACE),
    "depends": (("target", "source"), parameters.DEPENDS),
    "explain": (("id",), ()),
    "reproducible": ((), ("run", "dataset", "snapshot", "namespace")),
    "diff": (("left", "right"), ()),
    "reconcile": (("run",), ()),
    "coverage": (("perimeter",), ("revision", "trend")),
    "review": ((), ("owner", "kind")),
    "gaps": ((), ()),
    "tagged": (("tag",), ("intended", "at", "indirect", "deny", "namespace", "perimeter")),
    "writes": (("name",), ("namespace",)),
    "unexplained": ((), ("name", "namespace", "account", "since", "all")),
    "disagreements": ((), ("name", "namespace", "run")),
    "dossier": (("name",), ("namespace", "column", "snapshot", "at")),
    "validate": ((), ("compact",)),
    "history": ((), ()),
    "refused": ((), ()),
}
_ONLY_THE_PRESENT = ("history", "refused")


async def answer(store: Path, queue: RequestQueue, request: Request) -> Response:
    command = request.path_params["command"]
    if command not in QUESTIONS:
        raise HTTPException(404, f"there is no such question. There are: {', '.join(QUESTIONS)}")
    required, optional = QUESTIONS[command]
    given = parameters.strictly_spelled(request.query_params.multi_items())
    known = (*required, *optional, *(() if command in _ONLY_THE_PRESENT else ("as_of",)), "no_wait")
    # Ignoring a misspelt filter would answer a different question.
    if unknown := sorted(given.keys() - known):
        raise KgError(f"{command} has no parameter {unknown[0]}. It has: {', '.join(known)}")
    arguments = parameters.read(given, required, optional)

    def ask() -> Response:
        with View.of(store, given.get("as_of"), wait=parameters.waits(given)) as view:
            result = getattr(view, command)(**arguments)
        return JSONResponse(with_commit(result))

    return await queue.run(ask, waits=parameters.waits(given))
