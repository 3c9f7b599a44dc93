"""Forms that are posted. Each comes from a page of ours, and does its work once however often it is sent.

In a template: `<form method="post" action="..."> {% include "form_key.html" %} ... </form>`.
In the routes: `allow(Role.STEWARD, Route(path, posted(handle), methods=["POST"]))`.
"""

import asyncio
import hashlib
import hmac
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from kg.web.bodies import Bodies, media_type

MAX_FORM = 16 * 2**20
_REMEMBERED = 256
_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_bodies = Bodies(MAX_FORM, 4 * MAX_FORM)


class Upload(NamedTuple):
    name: str
    """As the browser gave it. It is no safe path."""
    content: bytes


class Form(NamedTuple):
    fields: Mapping[str, list[str]]
    files: Mapping[str, list[Upload]]

    def text(self, name: str) -> str | None:
        """None if it was left empty."""
        return next(iter(self.fields.get(name, ())), "").strip() or None


async def read_form(request: Request, bodies: Bodies = _bodies) -> Form:
    if media_type(request) not in _TYPES:
        raise HTTPException(415, "this address takes a form")
    fields: dict[str, list[str]] = {}
    files: dict[str, list[Upload]] = {}
    async with bodies.read(request) as body:

        async def whole() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        async with Request(request.scope, whole).form(max_files=100) as parsed:
            for name, value in parsed.multi_items():
                if isinstance(value, str):
                    fields.setdefault(name, []).append(value)
                elif value.filename:
                    files.setdefault(name, []).append(Upload(value.filename, await value.read()))
    return Form(fields, files)


def check_key(request: Request, form: Form) -> None:
    """A bearer token needs no key, since no browser sends one unasked."""
    key = form.text("key") or ""
    wanted = request.user.form_key(key.partition(".")[0])
    if request.user.by != "bearer" and not hmac.compare_digest(key.encode(errors="replace"), wanted.encode()):
        raise HTTPException(403, "this form is out of date, and nothing was done. Open its page again")


def posted(handle: Callable[[Request, Form], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
    """A form that comes again unchanged gets the first one's answer. One that was refused is tried again."""
    answers: OrderedDict[bytes, asyncio.Future[Response]] = OrderedDict()

    async def endpoint(request: Request) -> Response:
        form = await read_form(request)
        check_key(request, form)
        if not form.text("key"):
            return await handle(request, form)
        sent = hashlib.sha256(request.user.seal + ascii((request.url, form)).encode()).digest()

        def forget_a_refusal(done: asyncio.Future[Response]) -> None:
            if done.cancelled() or done.exception() or done.result().status_code >= 400:
                answers.pop(sent, None)

        if (answer := answers.get(sent)) is None:
            answer = answers[sent] = asyncio.ensure_future(handle(request, form))
            answer.add_done_callback(forget_a_refusal)
            if len(answers) > _REMEMBERED:
                answers.popitem(last=False)
        return await asyncio.shield(answer)

    return endpoint
