"""Decides which of the parts that our parse left unresolved are gaps in an attempt's lineage."""

from collections.abc import Sequence

from kg.sources.facts import Link
from kg.sources.work import Basis, Reporter, Work
from kg.sql.results import TIME_TRAVEL, UNSEEN
from kg.sql.warehouse import Unresolved


def unresolved(work: Work, links: Sequence[Link]) -> list[Unresolved]:
    """All of them, except where an engine's own report tells what our parse could not."""
    parts = work.script.unresolved if work.script else ()
    if work.reporter is not Reporter.ENGINE:
        return list(parts)
    of_columns = [link for link in links if link.source.field_name]
    parsed = {link.target.dataset for link in of_columns if link.basis is Basis.PARSED}
    reported = {link.target.dataset for link in of_columns if link.basis is not Basis.PARSED}
    kept = []
    for part in parts:
        for target in [part.target] if part.target else work.outputs:
            # The engine lists the tables that it read, but it does not see into a function any more than we do.
            in_doubt = target not in reported and (target in parsed or not part.unread)
            if target in work.outputs and (in_doubt or part.reason.endswith((UNSEEN, TIME_TRAVEL))):
                kept.append(part._replace(target=target))
    return kept
