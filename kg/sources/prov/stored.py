"""A PROV-O or DCAT document as it is stored, for checking one that was read elsewhere."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from kg.model.documents import Document
from kg.sources.prov.reading import KIND
from kg.sources.readmission import Name, Prose, Time, conforming

KINDS = (KIND,)
_End = Name | tuple[Name, Name, Name | None, Name | None, Name | None]
_Texts = list[Annotated[list[Prose], Field(min_length=1, max_length=2)]]


class _Party(TypedDict, total=False):
    name: Prose
    id: Name
    locator: list[Name]


class _Entry(TypedDict, total=False):
    title: _Texts
    description: _Texts
    keyword: _Texts
    identifier: list[Name]
    publisher: list[_Party]
    contact: list[_Party]
    owner: list[Prose]
    time: Time


class _Harvest(TypedDict):
    file: Name
    namespace: Name
    time: Time | None
    pairs: list[tuple[_End, _End]]
    leads: list[tuple[_End, _End]]
    datasets: list[tuple[_End, _Entry]]


def readmitted(document: Document) -> Document:
    key = f"prov:{document.digest.removeprefix('sha256:')}"
    return Document(KIND, document.digest, conforming(_Harvest, document.body), (key,), document.source, whole=True)
