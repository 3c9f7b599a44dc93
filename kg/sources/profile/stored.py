"""Checks a copy of another store's records that was read elsewhere, by reading it again."""

import io
from dataclasses import replace
from pathlib import Path

from typing_extensions import TypedDict

from kg.model.documents import COPY, Document
from kg.sources.files import Named, Source
from kg.sources.profile.reading import copy_in
from kg.sources.readmission import conforming

KINDS = (COPY,)


class _Copy(TypedDict):
    triples: str


def readmitted(document: Document) -> Document:
    content = conforming(_Copy, document.body)["triples"].encode()
    *_, copy = copy_in(Source(Named(Path("copy.nt")), content[:1024], io.BytesIO(content)))
    assert isinstance(copy, Document)
    return replace(copy, source=document.source)
