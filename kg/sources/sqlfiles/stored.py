"""A SQL file as it is stored, for checking one that was redacted elsewhere."""

from typing_extensions import TypedDict

from kg.model.documents import Document
from kg.sources.readmission import Digest, Name, Time, conforming, sql
from kg.sources.sqlfiles.reading import IMPORTER, KIND

KINDS = (KIND,)


class _File(TypedDict):
    name: Name
    namespace: Name
    dialect: Name
    sql: str
    literals: Name | None
    sql_digest: Digest
    modified_at: Time


def readmitted(document: Document) -> Document:
    """The routines that it defines are found anew, in its SQL."""
    body = conforming(_File, {key: part for key, part in document.body.items() if key != "routines"})
    body["sql"] = sql(body["sql"], body["dialect"])
    assert IMPORTER.renewed
    return IMPORTER.renewed(Document(KIND, document.digest, body, (f"sql-files:{body['namespace']}",), document.source))
