"""Reads request bodies within limits: of one body's size, of the time that it takes, and of all bodies together."""

import asyncio
import json
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from kg.model.digests import representable
from kg.sources.readmission import conforming

_SECONDS = 60
_PIECE = 2**20
_MAX_MEMBERS = 4096
_GZIP = 16 + zlib.MAX_WBITS


def overloaded(reason: str, seconds: int = 1) -> HTTPException:
    return HTTPException(503, f"{reason}. Try again shortly.", {"Retry-After": str(seconds)})


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


class Bodies:
    def __init__(self, each: int, together: int) -> None:
        self._each, self._room = each, together

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytearray]:
        """The decompressed body. It counts against the limit on all bodies until the block ends."""
        encoding = request.headers.get("content-encoding", "identity").strip().lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise HTTPException(415, "the only Content-Encoding that is read is gzip")
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > self._each:
            raise self._too_large()
        body = bytearray()
        try:
            await self._fill(body, request, None if encoding == "identity" else _Unpacker())
            yield body
        finally:
            self._room += len(body)

    async def _fill(self, body: bytearray, request: Request, unpacker: "_Unpacker | None") -> None:
        sent = 0
        try:
            async with asyncio.timeout(_SECONDS):
                async for chunk in request.stream():
                    sent += len(chunk)
                    for piece in unpacker.feed(chunk) if unpacker else [chunk]:
                        if max(sent, len(body) + len(piece)) > self._each:
                            raise self._too_large()
                        if len(piece) > self._room:
                            raise overloaded("too many large requests are being read")
                        self._room -= len(piece)
                        body += piece
                        if len(piece) == _PIECE:
                            await asyncio.sleep(0)
        except TimeoutError:
            raise HTTPException(408, f"the body did not arrive within {_SECONDS} seconds") from None
        except ClientDisconnect:
            raise HTTPException(400, "the body is cut short") from None
        except zlib.error:
            raise HTTPException(400, "the body is not gzip") from None
        if unpacker and not unpacker.ended:
            raise HTTPException(400, "the gzip body is cut short")

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"the body is larger than the limit of {self._each // 2**20} MB, after gzip")


async def read_json(request: Request, bodies: Bodies, shape: Any) -> Any:
    """A page of another origin cannot send this media type without asking first."""
    if media_type(request) != "application/json":
        raise HTTPException(415, "send it with Content-Type: application/json")
    async with bodies.read(request) as body:
        try:
            value = representable(json.loads(body))
        except (ValueError, RecursionError):
            raise HTTPException(400, "the body is not JSON") from None
    try:
        return conforming(shape, value)
    except ValueError as error:
        raise HTTPException(400, f"the body cannot be used: {error}") from None


class _Unpacker:
    """Unpacks a piece at a time, so that a bomb is stopped at the limit and not after it has gone off."""

    def __init__(self) -> None:
        self._member, self._members = zlib.decompressobj(_GZIP), 1

    @property
    def ended(self) -> bool:
        return self._member.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._member.eof:
                self._member, self._members = zlib.decompressobj(_GZIP), self._members + 1
                if self._members > _MAX_MEMBERS:
                    raise HTTPException(413, f"the body has more than {_MAX_MEMBERS} gzip members")
            yield self._member.decompress(data, _PIECE)
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
