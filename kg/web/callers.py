"""Who sent a request: by a token, by the cookie of a sign-in, or by the word of a trusted proxy."""

import base64
import hmac
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from starlette.requests import HTTPConnection

from kg.model.actors import Actor, Role
from kg.storage.tokens import Tokens, digest_of, is_name
from kg.web.settings import Settings
from kg.workspace import Workspace

SIGN_IN_SECONDS = 12 * 3600
_SIGN_INS_PER_TOKEN = 1000
_GRANTS = {Role.READER: {Role.READER}, Role.PRODUCER: {Role.PRODUCER}, Role.STEWARD: set(Role)}
_FORM_SECRET = secrets.token_bytes(32)


@dataclass(frozen=True)
class Caller:
    """Every request has one, as `request.user`, and every page as `links.caller`."""

    name: str | None = None
    """None without a credential, and for KG_READ_TOKEN and KG_WRITE_TOKEN."""
    role: Role | None = None
    by: str | None = None
    """`bearer`, `password`, `cookie` or `proxy`. None if the request had no credential that counts."""
    grants: frozenset[Role] = frozenset()
    fault: str | None = None
    """Why the credential that came does not count."""
    seal: bytes = field(default=b"", repr=False)
    """What the keys of this caller's forms are bound to."""

    def may(self, role: Role | str) -> bool:
        """Whether it may do what that role does."""
        return role in self.grants

    @property
    def actor(self) -> Actor | None:
        return Actor(self.name, "proxy" if self.by == "proxy" else "token") if self.name else None

    def acting_on(self, store: Path) -> Workspace:
        """The store, with each write recorded under this caller's name."""
        return Workspace(store).acting_as(self.actor)

    def form_key(self, nonce: str | None = None) -> str:
        """For the hidden field `key` of a form that is posted. No other origin can learn or forge one."""
        nonce = nonce or secrets.token_hex(12)
        return f"{nonce}.{hmac.digest(_FORM_SECRET, self.seal + nonce.encode(errors='replace'), 'sha256').hex()}"


def cookie_name(request: HTTPConnection) -> str:
    """A browser shares cookies between a host's ports, and each port may serve another store."""
    port = request.headers["host"].rpartition(":")[2]
    return f"kg-{port}" if port.isdecimal() else "kg"


class Callers:
    def __init__(self, store: Path, settings: Settings) -> None:
        self._tokens, self._settings = Tokens(store), settings
        given = ((settings.read_token, Role.READER), (settings.write_token, Role.PRODUCER))
        self._unnamed = {digest_of(token): role for token, role in given if token}
        self._unguarded = frozenset(role for token, role in given if not token)
        self._sign_ins: dict[bytes, tuple[bytes, float]] = {}
        """By a cookie's digest: the digest of the token that was given for it, and when it runs out."""

    def close(self) -> None:
        self._tokens.close()

    @property
    def are_named(self) -> bool:
        """Whether every caller needs a credential. Revoking the last token opens nothing."""
        return self._settings.is_named or self._tokens.ever_had_one()

    @property
    def is_open(self) -> bool:
        """Whether the server is one person's: it asks for nothing, and no other host reaches it."""
        return not (self._unnamed or self._settings.allowed_hosts or self.are_named)

    def of(self, request: HTTPConnection) -> Caller:
        fault = None
        for caller in filter(None, self._claims(request)):
            if caller.by:
                return caller
            fault = fault or caller.fault
        return Caller(grants=frozenset() if self.are_named else self._unguarded, fault=fault)

    def _claims(self, request: HTTPConnection) -> Iterator[Caller | None]:
        """The first that holds counts. A proxy may pass on a bearer token of its own, which is none of ours."""
        scheme, _, value = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            yield self.holder(digest_of(value.strip()), "bearer")
        yield self._from_proxy(request)
        yield self._signed_in(request)
        if scheme.lower() == "basic":
            yield self._by_password(value)

    def holder(self, digest: bytes, by: str) -> Caller:
        """Digests are looked up, so the time taken tells nothing of a token."""
        if role := self._unnamed.get(digest):
            grants = {role} if self.are_named else {role, *self._unguarded}
            return Caller(None, role, by, frozenset(grants), seal=digest)
        token = self._tokens.with_digest(digest)
        if token is None or token.revoked_at:
            return Caller(fault="this token was revoked" if token else "this server does not know that token")
        return Caller(token.name, token.role, by, frozenset(_GRANTS[token.role]), seal=digest)

    def _by_password(self, value: str) -> Caller | None:
        """A browser resends a Basic password unasked, so it only ever reads."""
        try:
            password = base64.b64decode(value).partition(b":")[2].decode("latin-1")
        except ValueError:
            return None
        caller = self.holder(digest_of(password), "password")
        if caller.by and not caller.may(Role.READER):
            return Caller(fault="a token that writes is sent as `Authorization: Bearer`")
        return replace(caller, grants=caller.grants - {Role.STEWARD} - ({Role.PRODUCER} if caller.name else set()))

    def _from_proxy(self, request: HTTPConnection) -> Caller | None:
        header = self._settings.user_header
        if header is None or not (names := request.headers.getlist(header)):
            return None
        if not (request.client and self._settings.trusts(request.client.host)):
            return Caller(fault=f"{header} counts only from a trusted proxy")
        try:
            name = names[0].encode("latin-1").decode().strip()
        except UnicodeError:
            name = names[0].strip()
        # A proxy that adds its header to the client's own would let the client choose.
        if len(names) > 1 or not is_name(name):
            return Caller(fault=f"the proxy must send one name in {header}")
        token = self._tokens.live(name)
        role = Role.STEWARD if token and token.role is Role.STEWARD else Role.READER
        return Caller(token.name if token else name, role, "proxy", frozenset(_GRANTS[role]), seal=digest_of(name))

    def _signed_in(self, request: HTTPConnection) -> Caller | None:
        if not (cookie := request.cookies.get(cookie_name(request))):
            return None
        token, ends = self._sign_ins.get(seal := digest_of(cookie), (b"", 0))
        if ends < time.time():
            return Caller(fault="your sign-in has ended")
        return replace(self.holder(token, "cookie"), seal=seal)

    def sign_in(self, token: bytes) -> str:
        """Gives a cookie's value. It is not the token, and is worth nothing after a sign-out or a restart."""
        self._sign_ins = {key: kept for key, kept in self._sign_ins.items() if kept[1] > time.time()}
        for key in [key for key, (given, _) in self._sign_ins.items() if given == token][:-_SIGN_INS_PER_TOKEN]:
            del self._sign_ins[key]
        cookie = secrets.token_urlsafe(32)
        self._sign_ins[digest_of(cookie)] = token, time.time() + SIGN_IN_SECONDS
        return cookie

    def sign_out(self, request: HTTPConnection) -> None:
        self._sign_ins.pop(digest_of(request.cookies.get(cookie_name(request), "")), None)
