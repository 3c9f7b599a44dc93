"""Compresses the entries' content with Zstandard. The chain covers the plain text, so packing never changes a head.

The dictionary for an entry is the text of a similar entry, its *base*. There is no other dictionary, so the chain
covers all of them, and erased text survives in none: the entries that rest on an erased base are packed again.

| `entries.content` | holds |
|---|---|
| text | The plain content: it is short, or the journal is not migrated yet. |
| byte 1, 8 bytes of likeness, a frame | A base. Its frame needs no dictionary. |
| byte 2, 5 bytes of the base's `seq`, a frame | An entry that rests on that base. |

A frame lacks the four bytes with which every frame begins. The names in it are short: see `abbreviations.py`.
"""

import hashlib
import re
import sqlite3
from collections import Counter
from functools import cached_property, lru_cache

import zstandard

from kg.errors import StoreError
from kg.journal.abbreviations import Abbreviations

_BASE, _RESTING = b"\x01", b"\x02"
_BASE_HEAD, _RESTING_HEAD = 9, 6
IS_BASE = "substr(content, 1, 1) = x'01'"
LIKENESS = "substr(content, 2, 8)"
SHORTEST = 64
"""Content of fewer characters is kept as text."""
DAMAGED = "an entry of the journal is damaged, and `kg verify` shows which"
_WORTH_A_BASE = 0.7
"""An entry becomes a base itself unless resting on one shrinks it to this part of its size alone."""
_OWN_BASE_AT = 50
"""A commit's records share their times and digests. So where it has this many of a kind, one becomes a new base."""
_NAMES = [re.compile(rb'"%b":"([^"]*)"' % key) for key in (b"name", b"unique_id")]
_IDS_AND_DATES = re.compile(rb"[0-9a-f-]{8,}")


class DamagedEntryError(StoreError):
    """Stored content cannot be decompressed."""


def is_base(stored: str | bytes) -> bool:
    return stored[:1] == _BASE


def _likeness(action: str, name: str, text: bytes) -> bytes:
    """Records of one class are alike, and so are documents that name the same jobs, tables and columns."""
    if action != "document":
        return _likeness_of_kind(action, name.rpartition(":")[0])
    return _hashed(_IDS_AND_DATES.sub(b"", b" ".join([name for key in _NAMES for name in key.findall(text)])))


@lru_cache(maxsize=256)
def _likeness_of_kind(action: str, kind: str) -> bytes:
    return _hashed(f"{action} {kind}".encode())


def _hashed(traits: bytes) -> bytes:
    return hashlib.sha256(traits).digest()[:8]


class _Codec:
    def __init__(self, base: bytes | None = None) -> None:
        raw = zstandard.DICT_TYPE_RAWCONTENT
        self._dictionary = None if base is None else zstandard.ZstdCompressionDict(base, dict_type=raw)

    @cached_property
    def _compressor(self) -> zstandard.ZstdCompressor:
        return zstandard.ZstdCompressor(level=3, dict_data=self._dictionary)

    @cached_property
    def _decompressor(self) -> zstandard.ZstdDecompressor:
        return zstandard.ZstdDecompressor(dict_data=self._dictionary)

    def compress(self, text: bytes) -> bytes:
        return self._compressor.compress(text).removeprefix(zstandard.FRAME_HEADER)

    def decompress(self, frame: bytes) -> bytes:
        try:
            return self._decompressor.decompress(zstandard.FRAME_HEADER + frame, allow_extra_data=False)
        except (zstandard.ZstdError, MemoryError, OverflowError) as error:
            # A damaged frame can claim any size.
            raise DamagedEntryError(DAMAGED) from error


class Packing:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._alone = _Codec()
        self.names = Abbreviations(db)
        self._codec = lru_cache(maxsize=48)(self._load)
        self._newest: dict[bytes, int] = {}
        """The latest base of each likeness that was looked up."""
        self._packed: Counter[bytes] = Counter()
        """How many records of each likeness the open commit has had."""

    def forget(self) -> None:
        """Call this when entries were rolled back or replaced, since a `seq` may then name other text."""
        self._codec.cache_clear()
        self.look_again()

    def look_again(self) -> None:
        """Call this when another connection may have written, since it may have erased a base."""
        self._newest.clear()
        self._packed.clear()
        self.names.forget()

    def pack(self, seq: int, action: str, name: str, content: str) -> str | bytes:
        if len(content) < SHORTEST:
            return content
        # A document is its producer's text, and names no entry.
        text = content.encode() if action == "document" else self.names.shortened(name, content.encode())
        self.names.note(seq, name)
        return self._pack(seq, action, name, text)

    def _pack(self, seq: int, action: str, name: str, text: bytes) -> bytes:
        likeness = _likeness(action, name, text)
        self._packed[likeness] += action != "document"
        if (base := self._newest_base(likeness)) and self._packed[likeness] != _OWN_BASE_AT:
            frame = self._codec(base).compress(text)
            # Most entries shrink so well on their base that compressing them alone need not be tried.
            if len(frame) * 3 < len(text) or len(frame) < _WORTH_A_BASE * len(self._alone.compress(text)):
                return _resting_on(base) + frame
        self._newest[likeness] = max(seq, base)
        return _BASE + likeness + self._alone.compress(text)

    def _newest_base(self, likeness: bytes) -> int:
        """0 if there is none."""
        if likeness not in self._newest:
            query = f"SELECT ifnull(max(seq), 0) FROM entries WHERE {IS_BASE} AND {LIKENESS} = ?"
            [self._newest[likeness]] = self._db.execute(query, (likeness,)).fetchone()
        return self._newest[likeness]

    def plain(self, name: str, stored: str | bytes | None) -> str | None:
        """The text of an entry. None stands for erased content."""
        return self.unpack(name.encode(), stored).decode() if isinstance(stored, bytes) else stored

    def unpack(self, name: bytes, stored: bytes) -> bytes:
        try:
            return self.names.spelled_out(name, self._decompressed(stored))
        except LookupError as error:
            raise DamagedEntryError(DAMAGED) from error

    def _decompressed(self, stored: bytes) -> bytes:
        if stored.startswith(_BASE):
            return self._alone.decompress(stored[_BASE_HEAD:])
        if stored.startswith(_RESTING):
            return self._codec(int.from_bytes(stored[1:_RESTING_HEAD])).decompress(stored[_RESTING_HEAD:])
        raise DamagedEntryError(DAMAGED)

    def _load(self, seq: int) -> _Codec:
        row = self._db.execute(f"SELECT content FROM entries WHERE seq = ? AND {IS_BASE}", (seq,)).fetchone()
        if row is None:
            raise DamagedEntryError(DAMAGED)
        return _Codec(self._decompressed(row[0]))

    def erase(self, seq: int) -> None:
        """Remove an entry's content. If it was a base, what rested on it is packed again."""
        was_base = self._db.execute(f"SELECT 1 FROM entries WHERE seq = ? AND {IS_BASE}", (seq,)).fetchone()
        old = self._codec(seq) if was_base else None
        self._db.execute("UPDATE entries SET content = NULL WHERE seq = ?", (seq,))
        if old is None:
            return
        self.forget()
        # The newest becomes the next base, since a tombstone tends to erase entries from the oldest on.
        resting = f"SELECT seq FROM entries WHERE substr(content, 1, {_RESTING_HEAD}) = ? ORDER BY seq DESC"
        for (other,) in self._db.execute(resting, (_resting_on(seq),)).fetchall():
            query = "SELECT action, name, content FROM entries WHERE seq = ?"
            action, name, stored = self._db.execute(query, (other,)).fetchone()
            packed = self._pack(other, action, name, old.decompress(stored[_RESTING_HEAD:]))
            self._db.execute("UPDATE entries SET content = ? WHERE seq = ?", (packed, other))


def _resting_on(base: int) -> bytes:
    return _RESTING + base.to_bytes(_RESTING_HEAD - 1)
