"""Checks one event, and makes the redacted document that the journal keeps of it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from kg.errors import InputError
from kg.model.digests import digest_json, digest_text, quickly_canonical, representable
from kg.model.documents import Document
from kg.model.findings import Finding
from kg.model.times import format_time, has_zone, parse_time
from kg.redaction.locations import clean_url
from kg.sources import dbtresources, logged
from kg.sources.allowlist import Json, checked
from kg.sources.openlineage import facets
from kg.sources.openlineage.children import tied
from kg.sources.openlineage.execution import EVENT_TYPES
from kg.sources.openlineage.redaction import redact
from kg.sources.openlineage.scripts import with_its_routines
from kg.sources.reading import warning

KIND = "openlineage"
_HOURS_SINCE_COMMIT = 3
_clean_url = lru_cache(maxsize=64)(clean_url)


def to_document(
    event: Json, source: str | None, line: int | None, namespace: str | None = None
) -> tuple[Document, list[Finding]]:
    """Raises InputError for an event that cannot land. A bad facet costs only itself and a warning."""
    text = quickly_canonical(event)
    reader = _Reader(event if text and "null" not in text else _tidy(event), namespace)
    body = reader.body()
    if reader.used_namespace:
        digest = digest_json([event, namespace])
    else:
        digest = digest_text(text) if text else digest_json(event)
    warnings = [warning(rule, message, source, line) for rule, message in dict.fromkeys(reader.warnings)]
    return document_of(body, digest, source, line), warnings


def document_of(body: Json, digest: str, source: str | None, line: int | None) -> Document:
    reads, offers = _resources(body)
    return tied(with_its_routines(Document(KIND, digest, body, _keys(body), source, line, reads=reads, offers=offers)))


def scheme_of(datasets: Iterable[Json]) -> str | None:
    """It stands for the dialect of SQL that names none."""
    schemes = {item["namespace"].partition(":")[0] for item in datasets}
    return schemes.pop() if len(schemes) == 1 else None


def renewed(document: Document) -> Document:
    """Older stored events do not offer their work to logs, read the logs of their tables, or use routines."""
    reads, offers = _resources(document.body)
    return with_its_routines(replace(document, reads=reads, offers=offers))


def _tidy(value: Any) -> Any:
    """Producers write null for absent, and cut strings in the middle of a surrogate pair."""
    if isinstance(value, dict):
        # Most keys and values are plain text, and a call for each would be a third of the cost of an event.
        return {
            key if key.isascii() else _tidy(key): item if type(item) is str and item.isascii() else _tidy(item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_tidy(item) for item in value if item is not None]
    return value if isinstance(value, str) and value.isascii() else representable(value)


def _keys(body: Json) -> tuple[str, ...]:
    if "run" not in body:
        kind = "job" if "job" in body else "dataset"
        return (f"{kind}:{body[kind]['namespace']!r}:{body[kind]['name']!r}",)
    found = body["run"]["facets"]
    parent = found.get("parent", {})
    runs = [body, parent, parent.get("root", {})]
    keys = [f"run:{part['run']['runId']}" for part in runs if part]
    if "dbt_run" in found:
        keys.append(f"dbt:{found['dbt_run']['invocation_id']}")
    if "run_id" in (dag_run := found.get("airflowDagRun", found.get("airflow", {})).get("dagRun", {})):
        keys.append(f"airflow:{body['job']['namespace']}:{dag_run.get('dag_id')}:{dag_run['run_id']}")
    return tuple(dict.fromkeys(keys))


def project_of(event: Mapping[str, Any]) -> str | None:
    """The dbt project that a stored event is from."""
    facets = event.get("run", {}).get("facets", {})
    jobs = (part["job"]["name"] for part in (event, facets.get("parent")) if part and "job" in part)
    by_job = (name.removeprefix("dbt-run-") for name in jobs if name.startswith("dbt-run-"))
    return facets.get("dbt_run", {}).get("project_name") or next(by_job, None)


def _resources(event: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What a stored event reads, and what it offers."""
    facets = event.get("run", {}).get("facets", {})
    name, time = project_of(event), event["eventTime"]
    places = ((item["namespace"], item["name"].partition(".")[0]) for item in event.get("outputs", [])[:1])
    offers = [dbtresources.project(name, place) for place in places] if name else []
    job_type = (event.get("job", {}).get("facets", {}).get("jobType") or {}).get("jobType", "")
    is_root = "run" in event and (job_type.upper() == "JOB" or event["job"]["name"] == f"dbt-run-{name}")
    if "dbt_run" in facets:
        # A run's id comes from its root's events, or failing those from the parent that its nodes name.
        parent = facets.get("parent", {})
        if is_root:
            offers.append(dbtresources.runs(time))
        elif parent and ".sql." not in event["job"]["name"]:
            offers.append(dbtresources.runs(time, [facets["dbt_run"]["invocation_id"], parent["run"]["runId"]]))
    reads = list(dbtresources.catalogs_near(name, time)) if name and is_root else []
    if "run" in event:
        sql = (event["job"]["facets"].get("sql") or {}).get("query", "")
        names = {*logged.written_names(sql), *(logged.last_name(item["name"]) for item in event["outputs"])}
        offers += logged.work_offers(names, parse_time(time))
        if event["eventType"] == "COMPLETE" and _may_commit_version(event):
            reads += logged.version_offers(names, parse_time(time), _HOURS_SINCE_COMMIT)
    return tuple(reads), tuple(offers)


def _may_commit_version(event: Mapping[str, Any]) -> bool:
    """Whether a Delta or Iceberg log can have more to say of its writes. Other events are derived more cheaply."""
    is_spark_sql = (event["job"]["facets"].get("sql") or {}).get("dialect") == "spark"
    is_rewrite = ".default_cache_iceberg" in event["job"]["name"]
    return is_spark_sql or is_rewrite or any("/" in o["name"] and o["facets"].get("version") for o in event["outputs"])


class _Reader:
    def __init__(self, event: Json, namespace: str | None) -> None:
        self._event, self._namespace = event, namespace
        self._dialect: str | None = None
        self.warnings: list[tuple[str, str]] = []
        self.used_namespace = False

    def body(self) -> Json:
        event = self._event
        body: Json = {"eventTime": self._time()}
        for key in ("producer", "schemaURL"):
            if isinstance(event.get(key), str) and (url := _clean_url(event[key])):
                body[key] = url
        if "run" not in event and "job" not in event:
            return {**body, "dataset": self._dataset(event.get("dataset"), "dataset")}

        for side in ("inputs", "outputs"):
            if not isinstance(listed := event.get(side, []), list):
                raise InputError(f"{side} is not a list")
            body[side] = [self._dataset(item, f"{side}[{n}]") for n, item in enumerate(listed)]
        self._dialect = scheme_of(body["inputs"] + body["outputs"])
        body["job"] = self._named(event.get("job"), "job")
        body["job"]["facets"] = self._facets(event["job"].get("facets"), facets.JOB_FACETS, "job")
        if "run" in event:
            body["run"] = self._required(facets.RunId, event["run"], "run")
            body["run"]["facets"] = self._facets(event["run"].get("facets"), facets.RUN_FACETS, "run")
            body["eventType"] = str(event.get("eventType", "OTHER")).upper()
            if body["eventType"] not in EVENT_TYPES:
                raise InputError(f"eventType is none of {', '.join(EVENT_TYPES)}")
        return body

    def _time(self) -> str:
        text = self._event.get("eventTime")
        if text is None:
            raise InputError("eventTime is missing")
        try:
            moment = parse_time(text)
        except (ValueError, AttributeError):
            raise InputError("eventTime is not an ISO 8601 time, such as 2026-01-31T12:00:00Z") from None
        if not has_zone(text):
            self.warnings.append(("time-without-zone", "eventTime has no time zone, and was taken as UTC."))
        return format_time(moment)

    def _required(self, shape: Any, value: Any, place: str) -> Json:
        if not isinstance(value, dict):
            raise InputError(f"{place} is {'missing' if value is None else 'not an object'}")
        try:
            return checked(shape, value)
        except ValueError as error:
            mend = "; give one with --namespace" if str(error).startswith("namespace") else ""
            raise InputError(f"{place}.{error}{mend}") from None

    def _named(self, value: Any, place: str) -> Json:
        if isinstance(value, dict) and not value.get("namespace") and self._namespace:
            value, self.used_namespace = {**value, "namespace": self._namespace}, True
        return self._required(facets.Identifier, value, place)

    def _dataset(self, value: Any, place: str) -> Json:
        dataset = self._named(value, place)
        dataset["facets"] = {}
        for group in ("facets", "inputFacets", "outputFacets"):
            dataset["facets"] |= self._facets(value.get(group), facets.DATASET_FACETS, "dataset")
        return dataset

    def _facets(self, sent: Any, known: dict[str, type], owner: str) -> Json:
        if not isinstance(sent, dict):
            if sent:
                self.warnings.append(("malformed-facet", f"The {owner} facets are no object, and were left out."))
            return {}
        kept: Json = {}
        for sent_name, facet in sent.items():
            name: str = facets.FORMER_NAMES.get(sent_name) or sent_name
            if (name in facets.UNUSED and name not in known) or (name != sent_name and name in sent):
                continue
            if name not in known:
                self.warnings.append(("unknown-facet", f"The {owner} facet {name[:80]!r} is not read."))
            elif owner != "run" and isinstance(facet, dict) and facet.get("_deleted") is True:
                kept[name] = None
            else:
                try:
                    kept[name] = redact(name, known[name], facet, self._dialect)
                except ValueError as error:
                    message = f"The {owner} facet {name!r} was left out: {error}."
                    self.warnings.append(("malformed-facet", message))
        return kept
