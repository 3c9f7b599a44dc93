"""Reads one artifact into a redacted document. It lands whole or not at all."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from kg.errors import InputError
from kg.model.digests import digest_text, representable
from kg.model.documents import Document
from kg.redaction.locations import clean_name, clean_url
from kg.sources import dbtresources
from kg.sources.allowlist import Json, checked
from kg.sources.dbt import artifacts
from kg.sources.dbt.artifacts import CATALOG, MANIFEST, RESULTS
from kg.sources.dbt.claims import offers_to_logs
from kg.sources.dbt.manifest import package_of, stored_manifest
from kg.sources.dbt.results import FAILURES, moment, stored_catalog, stored_results
from kg.sources.files import Source
from kg.sources.jsonstream import MAX_DEPTH, too_deep
from kg.sources.reading import Options, Reading, not_an_input, warning

MAX_SIZE = 1024 * 2**20
_MARK = re.compile(r'"dbt_schema_version"\s*:\s*"')
_SCHEMA = re.compile(r"/dbt/([a-z-]+)/v(\d{1,6})")
# With its keys sorted, an artifact's metadata can come after more text than is looked at.
_SORTED = re.compile(r'\s*\{\s*"(child_map"\s*:\s*\{\s*"[a-z_]+\.|errors"\s*:\s*null\s*,\s*"metadata")')
_KINDS = {"manifest": (MANIFEST, 4, 12), "run-results": (RESULTS, 4, 6), "catalog": (CATALOG, 1, 1)}


def recognises(source: Source) -> bool:
    head = (source.head or "").lstrip("\ufeff \t\r\n")
    return head.startswith("{") and '"eventTime"' not in head and bool(_MARK.search(head) or _SORTED.match(head))


def read(source: Source, options: Options) -> Reading:
    artifact, digest = _load(source)
    metadata = _checked(artifacts.Metadata, artifact.get("metadata"), "metadata")
    schema = _SCHEMA.search(metadata["dbt_schema_version"])
    if not schema or schema[1] not in _KINDS:
        yield not_an_input(source, "of dbt's artifacts, only manifest.json, run_results.json and catalog.json are read")
        return
    kind, oldest, newest = _KINDS[schema[1]]
    if not (generated_at := moment(metadata["generated_at"])):
        raise InputError("metadata.generated_at is not an ISO 8601 time")
    body = {
        "invocation": metadata.get("invocation_id") or digest,
        "generated_at": generated_at,
        "schema": clean_url(metadata["dbt_schema_version"]),
        "dbt_version": metadata.get("dbt_version"),
        **_content(kind, artifact, metadata),
    }
    if options.namespace and kind != CATALOG:
        body["namespace"] = clean_name(options.namespace)
        digest = digest_text(f"{digest} {options.namespace}")
    if not oldest <= int(schema[2]) <= newest:
        message = f"Version {schema[2]} of dbt's {schema[1]} is not known, and was read as v{oldest} to v{newest} are."
        yield warning("dbt-unknown-version", message, source.name)
    if kind == RESULTS and not body["ran"]:
        yield warning("dbt-no-run", _no_run(body["command"]), source.name)
    reads, offers = _resources(kind, body, artifact)
    yield Document(kind, digest, body, (f"dbt:{body['invocation']}",), source.name, reads=reads, offers=offers)


def _no_run(command: str) -> str:
    what = "dbt docs generate" if command == "generate" else f"dbt {command}" if command else "a dbt command"
    return (
        f"These results are from {what}, which builds and tests nothing, so there is no run. "
        "Its manifest and catalog still count. Ingest target/ after dbt build, before the next command overwrites it."
    )


def _load(source: Source) -> tuple[Json, str]:
    try:
        artifact = json.loads(source.read(MAX_SIZE))
        if too_deep(artifact):
            raise RecursionError
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error.msg.lower()}", source.name, error.lineno) from None
    except RecursionError:
        raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH} levels") from None
    except ValueError:
        raise InputError("it is not valid JSON") from None
    # RFC 8785 is too slow for a manifest of 100 MB, and this form is as free of key order and spacing.
    canonical = json.dumps(artifact, sort_keys=True, separators=(",", ":"))
    return representable(artifact) if "\\ud" in canonical else artifact, digest_text(canonical)


def _checked(shape: Any, value: Any, what: str) -> Json:
    try:
        return checked(shape, value)
    except ValueError as error:
        raise InputError(f"dbt's {what} cannot be read: {error}") from None


def _content(kind: str, artifact: Json, metadata: Json) -> Json:
    if kind == MANIFEST:
        return stored_manifest(_checked(artifacts.Manifest, artifact, "manifest"), metadata)
    if kind == RESULTS:
        return stored_results(_checked(artifacts.Results, artifact, "run results"), metadata)
    return stored_catalog(_checked(artifacts.Catalog, artifact, "catalog"))


def _resources(kind: str, body: Json, artifact: Json) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Only a manifest names its project. The others go by each package that they have a node of."""
    time = body["generated_at"]
    if kind == MANIFEST:
        project = body["project"]
        offer = dbtresources.project(project, version=[body["adapter"], body.get("namespace")])
        return (dbtresources.project(project), *dbtresources.catalogs_near(project, time)), (offer,)
    if kind == CATALOG:
        packages = sorted(set(map(package_of, [*artifact["nodes"], *(artifact.get("sources") or ())])))
        return (), tuple(dbtresources.catalog(package, time) for package in packages)
    return _results_resources(body, [result["unique_id"] for result in artifact["results"]])


def renewed(document: Document) -> Document:
    """Older stored run results keep their target, but do not offer it to the project's other commands."""
    if document.kind != RESULTS or not document.body["ran"]:
        return document
    return replace(document, offers=_results_resources(document.body, document.body["results"])[1])


def _results_resources(body: Mapping[str, Any], nodes: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Run results tell other commands which target a namespace or a catalog belongs to."""
    time, packages = body["generated_at"], sorted(set(map(package_of, nodes)))
    place = {"target": body["target"], "namespace": body.get("namespace")}
    offers = [dbtresources.project(name, version=place) for name in packages]
    if not body["ran"]:
        offers += (dbtresources.catalog(name, time) for name in packages if body["command"] == "generate")
        return (), tuple(offers)
    reads = [key for name in packages for key in (dbtresources.project(name), *dbtresources.catalogs_near(name, time))]
    reads += dbtresources.runs_before(time) if body.get("retry") else ()
    if any(result["status"] in FAILURES for result in body["results"].values()):
        offers.append(dbtresources.runs(time))
    return tuple(reads), (*offers, *offers_to_logs(body))
