"""Lines the new version up with its base, which is other files or else what a store last saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kg.check.changes import Changes
from kg.check.dbt import Artifacts, paired
from kg.check.estate import Estate
from kg.check.inputs import Side
from kg.check.results import Check
from kg.check.sqlfiles import Files
from kg.errors import KgError, NotFoundError
from kg.journal.documents import Documents
from kg.model.definitions import Definition
from kg.model.documents import Document
from kg.model.runs import StateReport
from kg.questions.graph import Graph
from kg.questions.intent import standing_definitions
from kg.sources.dbt.definition import pipeline_name
from kg.sources.dbt.invocation import Invocation
from kg.sources.facts import Facts
from kg.sources.reading import Family
from kg.sources.sqlfiles.reading import by_pipeline, routines_in

_ALONE = "There is no store, so other pipelines that read these datasets are not seen."
_NO_BASE = "Give --base, or ingest the version to compare with."


class Stored(NamedTuple):
    graph: Graph
    documents: Documents


def check(new: Side, old: Side | None, namespace: str | None, stored: Stored | None) -> Check:
    if old and bool(old.manifest) != bool(new.manifest):
        raise KgError(f"one of {new.name} and {old.name} is a dbt project, and the other is not")
    if new.manifest:
        return _check_project(new, new.manifest, old, namespace, stored)
    return _check_files(new, old, stored)


def _check_project(
    new: Side, manifest: Document, old: Side | None, namespace: str | None, stored: Stored | None
) -> Check:
    pipeline = pipeline_name(manifest.body["project"])
    known = _last_seen(stored, pipeline, namespace) if stored else None
    if old:
        before = Artifacts(_invocation(old.documents), old.written(), new.folder)
    elif known:
        before = Artifacts(known[1], folder=new.folder)
    else:
        raise KgError(f"the store has no manifest of the dbt project {manifest.body['project']!r}. {_NO_BASE}")
    namespace = namespace or (known[0] if known else manifest.body["adapter"] or "dbt")
    after = Artifacts(_invocation(new.documents), new.written(), new.folder)
    base, head, notes = paired(before, after, namespace)
    estate = Estate(stored.graph, {*base.models, *head.models}, pipeline) if stored else None
    last = before.invocation.manifest or manifest
    name = old.name if old else f"the store's manifest of {last.body['generated_at']}"
    return Changes(base, head, estate).check(name, notes if stored else [*notes, _ALONE])


def _invocation(artifacts: Sequence[Document], context: Sequence[Document] = ()) -> Invocation:
    return Invocation(artifacts[0].body["invocation"], Family(artifacts, context, lambda _: Facts()), list(artifacts))


def _last_seen(stored: Stored, pipeline: str, namespace: str | None) -> tuple[str, Invocation] | None:
    """The namespace and the artifacts of the project's standing definition."""
    graph = stored.graph
    standing = graph.records.load(Definition, standing_definitions(graph))
    fitting = [d for d in standing if d.pipeline == pipeline and d.version_derived and namespace in (None, d.namespace)]
    if len(fitting) > 1:
        choices = sorted(f"--namespace {definition.namespace}" for definition in fitting)
        raise NotFoundError("the store has this project in several namespaces. Choose one:", choices)
    reports = graph.linking(StateReport, "about", [definition.iri for definition in fitting])
    for report in sorted(reports, key=lambda report: report.occurred_at, reverse=True):
        if (found := stored.documents.get(report.digest or "")) and "nodes" in found.body:
            [family] = stored.documents.families(found.keys[:1])
            own = [d for d in family.documents if d.body.get("invocation") == found.body["invocation"]]
            return fitting[0].namespace, _invocation(own, family.context)
    return None


def _check_files(new: Side, old: Side | None, stored: Stored | None) -> Check:
    namespace, notes = new.documents[0].body["namespace"], [] if stored else [_ALONE]
    if old:
        base, head = (Files(side.documents, side.texts(), namespace) for side in (old, new))
    else:
        kept = stored.documents.keyed(new.documents[0].keys[0]) if stored else []
        if not kept:
            raise KgError(f"the store has no SQL files in the namespace {namespace!r}. {_NO_BASE}")
        routines = routines_in([*kept, *new.documents], namespace)
        latest = by_pipeline(kept, routines)
        base, head = (
            Files(side.values(), {}, namespace) for side in (latest, latest | by_pipeline(new.documents, routines))
        )
        notes.append("Stored files that are not given are taken to stay as they are.")
    estate = Estate(stored.graph, {*base.models, *head.models}, None) if stored else None
    found = Changes(base, head, estate).check(old.name if old else "the store's SQL files", notes)
    return replace(found, gaps=(*head.unread(base), *found.gaps))
