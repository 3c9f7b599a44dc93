"""The rows by which the journal finds a document: its keys, the resources that it reads and offers, and its ties.

A row has a short hash in place of its text. What follows a resource's `#`, or a tie's first word, is kept after the
hash, so that rows can be read in its order. Routines' rows stay text, since `routines.py` reads names from them.
"""

import hashlib
import re

from kg.model.documents import ROUTINE, Document

TIE = "tie "
_AS_TEXT = (f"offers {ROUTINE}", f"reads {ROUTINE}")
_HEAD = re.compile(f"offers [^#]*#|{TIE}[^ ]* ")
_HASH_BYTES = 8


def stored_key(key: str) -> str | bytes:
    if key.startswith(_AS_TEXT):
        return key
    cut = head.end() if (head := _HEAD.match(key)) else len(key)
    return hashlib.sha256(key[:cut].encode()).digest()[:_HASH_BYTES] + key[cut:].encode()


def beyond(start: str | bytes) -> str | bytes:
    """What sorts after every stored key that starts so."""
    return start + "\U0010ffff" if isinstance(start, str) else start + b"\xff"


def key_rows(document: Document, seq: int) -> list[tuple[str | bytes, int]]:
    """The rows of the table `keys` for a document that is stored in this entry."""
    resources = [*(f"reads {name}" for name in document.reads), *(f"offers {name}" for name in document.offers)]
    return [(stored_key(key), seq) for key in {*document.keys, *resources, *(TIE + tie for tie in document.ties)}]
