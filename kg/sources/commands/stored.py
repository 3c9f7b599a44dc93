"""A sealed command as it is stored, for checking one that was run elsewhere."""

from typing import NotRequired

from typing_extensions import TypedDict

from kg.model.codes import RunState
from kg.model.documents import Document
from kg.model.manifests import PinItem
from kg.sources.commands import KIND
from kg.sources.commands.documents import document_of
from kg.sources.readmission import Count, Dependency, Digest, Name, Prose, Setting, Time, conforming

KINDS = (KIND,)


class _Bound(TypedDict):
    namespace: Name
    dataset: Name
    snapshot: Name | None
    digest: Name | None


class _Made(_Bound):
    rows: Count | None
    replaced: bool | None
    node: Name | None
    versions: list[Name]


class _Ending(TypedDict):
    began: Time
    ended: Time
    state: RunState
    exit_code: int
    reads: list[_Bound]
    outputs: list[_Made]
    doubts: list[tuple[PinItem, Prose]]
    connections: list[Name]
    invocations: dict[Name, Name]
    event_runs: list[Name]


class _Sealed(TypedDict):
    run: Name
    pipeline: Name
    namespace: Name
    sealed: Time
    directory: Name
    links: dict[Name, Name]
    inputs: list[_Bound]
    logic: Digest
    interval: list[Time]
    texts: dict[PinItem, list[Prose]]
    settings: dict[PinItem, list[Dependency]]
    ending: NotRequired[_Ending]


def readmitted(document: Document) -> Document:
    run = conforming(_Sealed, document.body)
    for item in run["settings"].keys() - {PinItem.DEPENDENCIES}:
        run["settings"][item] = conforming(list[Setting], run["settings"][item])
    return document_of(run)
