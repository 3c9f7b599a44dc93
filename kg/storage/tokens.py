"""The store's named tokens. Only their digests are kept, and a revoked one stays on the list."""

import hashlib
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kg.errors import KgError, NotFoundError, StoreError
from kg.journal.database import address, prepare
from kg.model.actors import Role, name_key
from kg.model.results import Result
from kg.model.times import format_time, now, parse_time

TOKENS = "tokens.sqlite"
LONGEST_NAME = 200
_SCHEMA = """
CREATE TABLE IF NOT EXISTS tokens (
    digest BLOB NOT NULL UNIQUE, key TEXT NOT NULL,
    name TEXT NOT NULL, role TEXT NOT NULL, added_at TEXT NOT NULL, revoked_at TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS live_names ON tokens (key) WHERE revoked_at IS NULL;
"""


@dataclass(frozen=True)
class Token(Result):
    name: str
    role: Role
    added_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class NewToken(Token):
    token: str
    """It is given this once."""


@dataclass(frozen=True)
class TokenList(Result):
    tokens: tuple[Token, ...]


def digest_of(token: str) -> bytes:
    """A token is 256 random bits, so a plain digest is as safe as a slow one."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def is_name(text: str) -> bool:
    return text.isprintable() and 0 < len(name_key(text)) <= LONGEST_NAME


class Tokens:
    def __init__(self, folder: Path) -> None:
        """Creates the file if it is new. Each call reads it afresh, and so sees what other processes changed."""
        self._path = (folder / TOKENS).absolute()
        with self._guarded():
            self._db = sqlite3.connect(address(self._path), uri=True, isolation_level=None, check_same_thread=False)
            prepare(self._db, self._path, "token list", _SCHEMA)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"the store's {TOKENS} cannot be used: {error}") from error

    def _select(self, condition: str, *values: object) -> list[Token]:
        with self._guarded():
            query = f"SELECT name, role, added_at, revoked_at FROM tokens WHERE {condition}"
            rows = self._db.execute(query, values).fetchall()
        return [Token(name, Role(role), parse_time(at), end and parse_time(end)) for name, role, at, end in rows]

    def all(self) -> list[Token]:
        return self._select("true ORDER BY rowid")

    def ever_had_one(self) -> bool:
        return bool(self._select("true LIMIT 1"))

    def with_digest(self, digest: bytes) -> Token | None:
        """It may be a revoked one."""
        return next(iter(self._select("digest = ?", digest)), None)

    def live(self, name: str) -> Token | None:
        return next(iter(self._select("key = ? AND revoked_at IS NULL", name_key(name))), None)

    def add(self, name: str, role: Role) -> NewToken:
        name, token, at = name.strip(), f"kg_{secrets.token_urlsafe(32)}", now()
        row = digest_of(token), name_key(name), name, role.value, format_time(at)
        with self._guarded():
            added = self._db.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?, NULL)", row).rowcount
        if not added:
            raise KgError(f"{name!r} already has a token. To replace it, first run `kg token revoke`.")
        return NewToken(name, role, at, None, token)

    def revoke(self, name: str) -> Token:
        """A token that is already revoked stays as it is."""
        key = name_key(name)
        with self._guarded():
            query = "UPDATE tokens SET revoked_at = ? WHERE key = ? AND revoked_at IS NULL"
            self._db.execute(query, (format_time(now()), key))
        if not (found := self._select("key = ? ORDER BY rowid", key)):
            raise NotFoundError(f"no token has the name {name!r}. `kg token list` lists them.")
        return found[-1]


def opened(folder: Path) -> closing[Tokens]:
    return closing(Tokens(folder))


def listed(folder: Path) -> TokenList:
    """This creates nothing."""
    if not (folder / TOKENS).exists():
        return TokenList(())
    with opened(folder) as tokens:
        return TokenList(tuple(tokens.all()))
