"""Which role each route needs. The application does not start with a route that has no rule."""

from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from kg.model.actors import Role
from kg.web.callers import Caller

ANYONE = None
_WANTED = {
    Role.READER: "reading needs a reader's or a steward's token",
    Role.PRODUCER: "sending lineage needs a producer's or a steward's token",
    Role.STEWARD: "this needs a steward's token",
}


class NotAllowedError(HTTPException):
    """401 asks for a credential, and 403 says that a named caller's role is not enough."""

    def __init__(self, status: int, reason: str, needs: Role | None) -> None:
        super().__init__(status, reason)
        self.needs = needs


class Rule:
    def __init__(self, app: ASGIApp, needs: Role | None) -> None:
        self._app, self.needs = app, needs

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller: Caller = scope["user"]
        if self.needs and not caller.may(self.needs):
            raise _refusal(caller, self.needs)
        # A browser sends its cookie unasked. Forms have a key against that, and the API has none.
        if caller.by == "cookie" and self.needs is not Role.READER and scope["path"].startswith("/api/"):
            raise NotAllowedError(401, "the API takes a write only with `Authorization: Bearer`", self.needs)
        await self._app(scope, receive, send)


def allow(role: Role | None, *routes: BaseRoute) -> list[BaseRoute]:
    """Gives these routes their rule. A steward may use every route."""
    for route in routes:
        assert isinstance(route, Route | Mount)
        route.app = Rule(route.app, role)
    return list(routes)


def all_ruled(routes: Iterable[BaseRoute]) -> list[BaseRoute]:
    routes = list(routes)
    if bare := [route for route in routes if not isinstance(getattr(route, "app", None), Rule)]:
        raise TypeError(f"{bare[0]} has no rule. Pass it through `allow`.")
    return routes


def _refusal(caller: Caller, needs: Role) -> NotAllowedError:
    wanted = _WANTED[needs]
    if caller.by == "password" and caller.role is Role.STEWARD:
        return NotAllowedError(401, "a token that is given as a password only reads. Sign in with it", needs)
    if caller.name:
        return NotAllowedError(403, f"{wanted}, and {caller.name} is a {caller.role}", needs)
    return NotAllowedError(401, f"{caller.fault}, and {wanted}" if caller.fault else wanted, needs)
