"""The tables that logs show to exist. They settle a search path, and name the columns of an INSERT that lists none."""

import re
from collections.abc import Iterable, Iterator

from kg.model.digests import digest_json, digest_text
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.sources.logs.statements import EMPTY, Statement
from kg.sql.catalog import Parts
from kg.sql.warehouse import Warehouse

KIND = "log-table"
_READ = re.compile(r'\b(?:from|join|using)\s+(?:only\s+)?((?:"[^"]+"|`[^`]+`|[\w$.])+)', re.IGNORECASE)
_RESHAPES = re.compile(
    r"\b(drop|rename)\b(?!\s+(constraint|default|not)\b)|\badd\s+(?!constraint|primary|unique|foreign|check)", re.I
)


def _resource(namespace: str, name: str) -> str:
    return f"log-table:{digest_text(f'{namespace} {name.lower()}')[-16:]}"


def last_names(statement: Statement) -> set[str]:
    read = (re.split(r"\.", name)[-1].strip('"`') for name in _READ.findall(statement.sql))
    return {name.lower() for name in (*read, *(head.name[-1] for head in statement.heads if head.name))}


def table_reads(namespace: str, statements: Iterable[Statement]) -> list[str]:
    return sorted({_resource(namespace, name) for statement in statements for name in last_names(statement)})


def table_documents(
    statement: Statement, namespace: str, dialect: str, defaults: Parts, source: str
) -> Iterator[Document]:
    """They have no time, so the same table in a later log is a duplicate, and makes no earlier log be derived again.

    `defaults` are the database and the schema, as far as they are known.
    """
    for head in {"rename": statement.heads[-1:], "create": statement.heads[:1]}.get(statement.verb, statement.heads):
        name = (*defaults[: 3 - len(head.name)], *head.name)
        is_placed = len(head.name) > 1 or statement.verb in ("create", "alter", "rename")
        if len(name) != 3 or not all(name) or not is_placed or statement.verb == "drop" or "__dbt_" in name[-1].lower():
            continue
        body: dict[str, object] = {"namespace": namespace, "name": list(name)}
        if EMPTY in statement.arguments:
            changes = Warehouse(namespace, dialect).read(statement.sql).changes
            body["columns"] = list(next((change.columns or () for change in changes), ()))
        elif statement.verb in ("create", "rename") or (statement.verb == "alter" and _RESHAPES.search(statement.sql)):
            body["columns"] = []
        digest = digest_json([KIND, body])
        yield Document(KIND, digest, body, (f"{KIND}:{digest}",), source, offers=(_resource(namespace, name[-1]),))


def known_tables(documents: Iterable[Document], namespace: str) -> dict[Parts, tuple[str, ...] | None]:
    """A table's columns are known only if the logs show one layout for it."""
    bodies = (d.body for d in documents if d.kind == KIND and d.body["namespace"] == namespace)
    found = {}
    for name, said in grouped(bodies, lambda body: tuple(body["name"])).items():
        layouts = {tuple(body["columns"]) for body in said if "columns" in body}
        found[name] = (layouts.pop() or None) if len(layouts) == 1 else None
    return found
