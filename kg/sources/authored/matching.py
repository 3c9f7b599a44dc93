"""Links proposed from equal column names. A name proves nothing, so they can only be recorded as inferred."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime

from kg.model.codes import EvidenceKind
from kg.model.references import Endpoint
from kg.model.times import format_time


def name_key(column: str) -> str:
    """`CustomerID`, `customer_id` and `Customer Id` are one name."""
    return re.sub(r"[\s_\-\"'`\[\]]", "", unicodedata.normalize("NFKC", column).casefold()) or column


def harvest(pairs: Iterable[tuple[Endpoint, Endpoint]], agent: str, at: datetime) -> dict[str, object]:
    """What a YAML file would hold. The evidence's kind makes each edge inferred, indirect and lowest."""

    def place(end: Endpoint) -> dict[str, object]:
        return {"namespace": end.dataset.namespace, "dataset": end.dataset.name, "column": end.field_name}

    evidence = {"name": "column name match", "kind": EvidenceKind.NAME_MATCH}
    edges = [{"source": place(source), "target": place(target)} for source, target in pairs]
    return {"harvests": [{"agent": agent, "date": format_time(at), "evidence": evidence, "edges": edges}]}
