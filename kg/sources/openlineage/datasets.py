"""What facets say of a dataset itself: its columns, other names, tags and owners."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kg.model.codes import AliasKind, DescriptionKind
from kg.model.datasets import Alias, Description, Tagging
from kg.model.record import Record
from kg.model.references import DatasetReference, Setting
from kg.sources.openlineage.execution import Event, Facets, dataset_of


def setting(stored: Mapping[str, Any]) -> Setting:
    return Setting(stored["name"], stored.get("value"), stored.get("secret"))


def tags(facets: Facets) -> tuple[Setting, ...]:
    return tuple(dict.fromkeys(setting(tag) for tag in facets["tags"].get("tags", ())))


def owners(facets: Facets) -> tuple[str, ...]:
    return tuple(sorted({owner["name"] for owner in facets["ownership"].get("owners", ())}))


def column_names(fields: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[str]:
    """A nested field is named by its path, with dots."""
    for field in fields:
        yield prefix + field["name"]
        yield from column_names(field.get("fields", ()), f"{prefix}{field['name']}.")


def describe(events: Sequence[Event], *, done: bool) -> Iterator[Record]:
    """From events in order of time. A rename counts only if the work was `done`."""
    latest: dict[DatasetReference, dict[str, tuple[Event, Any]]] = {}
    for event in events:
        body = event.body
        for listed in [body["dataset"]] if "dataset" in body else [*body["inputs"], *body["outputs"]]:
            facets = {name: (event, facet) for name, facet in listed["facets"].items()}
            latest.setdefault(dataset_of(listed), {}).update(facets)
    for dataset, reports in latest.items():
        yield dataset
        for name, (event, facet) in reports.items():
            if done or name != "lifecycleStateChange":
                yield from _from_facet(dataset, event, name, Facets({name: facet}))


def _from_facet(dataset: DatasetReference, event: Event, name: str, facets: Facets) -> Iterator[Record]:
    facet = facets[name]
    if name == "schema" and facet.get("fields"):
        yield Description(dataset, DescriptionKind.COLUMNS, event.software)
        yield from (dataset.at(column=column) for column in column_names(facet.get("fields", ())))
    elif name == "symlinks":
        others = (dataset_of(identifier) for identifier in facet.get("identifiers", ()))
        yield from (Alias(other, dataset, AliasKind.SYMLINK, event.software) for other in others if other != dataset)
    elif name == "lifecycleStateChange" and "previousIdentifier" in facet:
        former = dataset_of(facet["previousIdentifier"])
        if facet["lifecycleStateChange"].upper() == "RENAME" and former != dataset:
            yield Alias(former, dataset, AliasKind.RENAME, event.software)
    elif name == "tags":
        tagged = {Tagging(dataset.at(column=tag.get("field")), setting(tag)): None for tag in facet.get("tags", ())}
        yield Description(dataset, DescriptionKind.TAGS, event.software, event.time, tagging=tuple(tagged))
    elif name == "ownership":
        yield Description(dataset, DescriptionKind.OWNERSHIP, event.software, event.time, owner=owners(facets))
