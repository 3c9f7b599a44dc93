"""Shortens the names in an entry's text before it is compressed. They are digests, which no compressor can shorten.

The marks are bytes that UTF-8 never uses. No tombstone erases a name, so an abbreviation can always be read.

| mark | stands for |
|---|---|
| byte 255 | `<`the entry's own name`>`, which a record has in every line. |
| byte 254, and a `seq` in decimal | The digits that end the name of that earlier entry. |
"""

import re
import sqlite3
from functools import lru_cache

_OWN_NAME, _EARLIER = b"\xff", b"\xfe"
_DIGITS = re.compile(rb":([0-9a-f]{32,64})(?![0-9])")
_MARKED = re.compile(_EARLIER + rb"([0-9]{1,18})")


class Abbreviations:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._marks: dict[bytes, bytes] = {}
        self._digits = lru_cache(maxsize=2**16)(self._read)

    def forget(self) -> None:
        self._marks.clear()
        self._digits.cache_clear()

    def note(self, seq: int, name: str) -> None:
        """Later entries may abbreviate this name."""
        self._marks[name.rpartition(":")[2].encode()] = b"%b%d" % (_EARLIER, seq)

    def shortened(self, name: str, text: bytes) -> bytes:
        parts, mark = _DIGITS.split(text.replace(b"<%b>" % name.encode(), _OWN_NAME)), self._marks.get
        parts[1::2] = [b":" + mark(digits, digits) for digits in parts[1::2]]
        return b"".join(parts)

    def spelled_out(self, name: bytes, text: bytes) -> bytes:
        """Raises LookupError if an entry that it names is missing."""
        parts = _MARKED.split(text)
        parts[1::2] = map(self._digits, parts[1::2])
        return b"".join(parts).replace(_OWN_NAME, b"<%b>" % name)

    def _read(self, seq: bytes) -> bytes:
        query = "SELECT CAST(ifnull(name, '') AS BLOB) FROM entries WHERE seq = ?"
        name: bytes = self._db.execute(query, (int(seq),)).fetchall()[0][0]
        return name.rpartition(b":")[2]
