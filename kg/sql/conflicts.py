"""The columns that decide whether an inserted row collides with another: ON CONFLICT, OR REPLACE, IGNORE."""

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.relations import Relation
from kg.sql.scope import Scope
from kg.sql.values import CONSTANT, Value, combined, unresolved


def conflicts(insert: exp.Insert, rows: Relation, scope: Scope) -> Value:
    """`rows` have the names of the columns that they go into."""
    clause = insert.args.get("conflict")
    if not (clause or insert.args.get("ignore") or insert.args.get("alternative") in ("REPLACE", "IGNORE")):
        return CONSTANT
    keys = (clause.args.get("conflict_keys") if clause else None) or ()
    if names := [scope.session.name(name) for key in keys for name in key.find_all(exp.Identifier)]:
        return combined(rows.find(name) or CONSTANT for name in names).steering(Subtype.JOIN)
    if len(rows.shown) == 1 or not rows.everything().origins:
        return rows.everything().steering(Subtype.JOIN)
    return unresolved("rows are matched by a key that the SQL does not name")
