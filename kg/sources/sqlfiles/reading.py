"""Plain `.sql` files. Nothing shows that they ran, so they give expected derivations and no edge."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from kg.errors import InputError
from kg.model.assertions import LineageAssertion
from kg.model.digests import digest_json, digest_text
from kg.model.documents import Document
from kg.model.references import THIS_PROGRAM, DatasetReference
from kg.model.times import format_time, parse_time
from kg.redaction.locations import clean_name
from kg.sources.decoding import decode
from kg.sources.facts import ComponentFacts, DefinitionFacts, Fact, Facts, Place
from kg.sources.files import Source
from kg.sources.reading import Format, Importer, Options, Reading, Skipped, warning
from kg.sources.routines import Routines, Sent, erasable, with_routines
from kg.sql.dialects import dialect_named
from kg.sql.redact import redact_sql
from kg.sql.routines import InForce
from kg.sql.spelling import literal_digest
from kg.sql.warehouse import Script, Warehouse

KIND = "sql-file"
MAX_SIZE = 16 * 2**20
_DIALECT = re.compile(r"^\s*--\s*(?:sqlfluff:)?dialect\s*:\s*([\w-]{1,30})", re.IGNORECASE | re.MULTILINE)
_ARTIFACTS = ("manifest.json", "manifest.json.gz", "run_results.json")
_MAX_ROUNDS = 50


def recognises(source: Source) -> bool:
    return source.suffix == ".sql" and source.head is not None


def _belongs_to_dbt(path: Path) -> bool:
    """A model is a template, and the manifest already holds what `target/` has compiled."""
    return any(
        (folder / "dbt_project.yml").exists()
        or (folder.name in ("compiled", "run") and any((folder.parent / name).exists() for name in _ARTIFACTS))
        for folder in path.absolute().parents
    )


def read(source: Source, options: Options) -> Reading:
    path = source.named.path or Path()
    text, warnings = decode(source, MAX_SIZE)
    if source.named.in_folder and (_belongs_to_dbt(path) or not text.strip()):
        yield Skipped(source.name)
        return
    if not text.strip():
        raise InputError("the file is empty")
    yield from warnings
    namespace = clean_name(options.namespace or "sql")
    stated = _DIALECT.search(text[:1000])
    dialect = stated[1] if stated else namespace
    body = {
        "name": Path(source.name).name.removesuffix(".gz"),
        "namespace": namespace,
        "dialect": dialect,
        "sql": (redacted := redact_sql(text, dialect)),
        "literals": literal_digest(text, redacted, dialect),
        "sql_digest": digest_text(text),
        # The file says nothing else of which of two versions is the later.
        "modified_at": format_time(datetime.fromtimestamp(path.stat().st_mtime, UTC)),
    }
    digest = digest_json([body["name"], namespace, body["sql_digest"]])
    document = Document(KIND, digest, body, (f"sql-files:{namespace}",), source.name)
    yield _with_its_routines(document)


def _with_its_routines(file: Document) -> Document:
    body = file.body
    sent = Sent(body["sql"], body["dialect"], body["namespace"], parse_time(body["modified_at"]), "file")
    return with_routines(file, [sent._replace(has_ties=dialect_named(body["dialect"]).name == "postgres")])


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    """The file loses the routines that an erased edge came from."""
    sql = document.body["sql"]
    for definition in erasable(document, edge, shared):
        sql = sql.replace(definition, "")
    return replace(document, body={**document.body, "sql": sql})


def facts_of(documents: Sequence[Document], context: Sequence[Document]) -> Facts:
    """The files of one namespace are read together, since one may create the tables that another reads."""
    routines = routines_in([*documents, *context], documents[0].body["namespace"])
    named = by_pipeline(documents, routines)
    latest = list(named.values())
    first = _read_all(latest, {}, routines)
    columns: dict[DatasetReference, tuple[str, ...]] = {}
    scripts = first
    for _round in range(_MAX_ROUNDS):
        known, columns = columns, _agreed([scripts[document.digest] for document in latest])
        if columns == known:
            break
        scripts = _read_all(latest, columns, routines)
    facts = Facts()
    for pipeline, document in named.items():
        script = scripts[document.digest]
        facts.add(*_definition(document, pipeline, script), place=Place(document.source))
        has_effect = script.writes or document.offers
        reasons = [part.reason for part in script.unresolved] or ([] if has_effect else ["it writes to no table"])
        for reason in dict.fromkeys(reasons):
            facts.add(warning("sql-not-resolved", f"Lineage is missing from a SQL file: {reason}.", document.source))
    return facts


def routines_in(documents: Sequence[Document], namespace: str) -> InForce:
    """A file has no time at which it runs, so it calls the latest version of each."""
    return Routines(documents).at(namespace, datetime.max.replace(tzinfo=UTC))


def by_pipeline(documents: Sequence[Document], routines: InForce) -> dict[str, Document]:
    """The latest version of each file."""
    ordered = sorted(documents, key=lambda document: (parse_time(document.body["modified_at"]), document.digest))
    scripts = _read_all(ordered, {}, routines)
    return {_pipeline(document, scripts[document.digest]): document for document in ordered}


def _read_all(
    documents: Sequence[Document], columns: dict[DatasetReference, tuple[str, ...]], routines: InForce
) -> dict[str, Script]:
    warehouse = Warehouse(documents[0].body["namespace"], None)
    warehouse.use(routines)
    for dataset, names in columns.items():
        warehouse.describe(dataset, names)
    scripts = {}
    for document in documents:
        warehouse.dialect = document.body["dialect"]
        scripts[document.digest] = warehouse.read(document.body["sql"])
    return scripts


def _agreed(scripts: Sequence[Script]) -> dict[DatasetReference, tuple[str, ...]]:
    stated = defaultdict(set)
    for script in scripts:
        for dataset, columns in script.created.items():
            stated[dataset].add(columns)
    return {dataset: versions.pop() for dataset, versions in stated.items() if len(versions) == 1}


def _pipeline(document: Document, script: Script) -> str:
    """Files in two folders may share a name, and one file may be given by many paths."""
    name: str = document.body["name"]
    return f"{name} ({min(dataset.name for dataset in script.writes)})" if script.writes else name


def _definition(document: Document, pipeline: str, script: Script) -> Iterator[Fact]:
    body, digest = document.body, document.body["sql_digest"]
    if script.writes:
        seen = THIS_PROGRAM, parse_time(body["modified_at"]), document.digest
        definition = DefinitionFacts(body["namespace"], pipeline, digest, digest, version_derived=True, seen=seen)
        yield definition
        yield ComponentFacts(definition.iri, body["name"], "sql", digest, (), script.reads, script.writes, script.flows)


IMPORTER = Importer([Format(recognises, read)], {KIND}, facts_of, scrub, renewed=_with_its_routines)
