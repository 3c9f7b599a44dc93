"""Records in a reader's words. Their IRIs are digests, and say nothing."""

from collections import defaultdict
from collections.abc import Collection

import pyoxigraph as ox

from kg.index import querylib
from kg.rdf.terms import LIN
from kg.sparql.protocol import Queryable

_TELLING = [
    LIN + name for name in ("name", "pipeline", "version", "id", "dataset", "fieldName", "partition", "snapshot")
]


def _facts(store: Queryable, iris: Collection[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in querylib.select(store, "answers/properties", record=iris, property=_TELLING):
        about, name, value = found[row["record"].value], row["property"].value.removeprefix(LIN), row["value"]
        if isinstance(value, ox.Literal) or name == "dataset":
            about[name] = min(about.get(name, value.value), value.value)
    return found


def labels(store: Queryable, iris: Collection[str]) -> dict[str, str]:
    """Such as `orders.amount @s41` for an endpoint. A record without a name or id has none."""
    facts = _facts(store, iris)
    datasets = _facts(store, {about["dataset"] for about in facts.values() if "dataset" in about})
    found = {}
    for iri, about in facts.items():
        if "dataset" in about:
            forms = {"fieldName": ".{}", "partition": " [{}]", "snapshot": " @{}"}
            details = (form.format(about[name]) for name, form in forms.items() if name in about)
            found[iri] = datasets[about["dataset"]].get("name", "") + "".join(details)
        else:
            found[iri] = " ".join(about[name] for name in ("name", "pipeline", "version", "id") if name in about)
    return {iri: label for iri, label in found.items() if label}
