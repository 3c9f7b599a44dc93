"""The lineage of a SQL script."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Effect
from kg.sql.catalog import Catalog
from kg.sql.changes import modify
from kg.sql.commands import note_failure, run_command
from kg.sql.definitions import Definitions, Lifetimes
from kg.sql.dialects import dialect_named
from kg.sql.effects import Effects, overall
from kg.sql.ordering import ENDINGS, in_steps
from kg.sql.parsing import parse, quietly
from kg.sql.queries import query
from kg.sql.redact import redact_sql
from kg.sql.relations import Relation, UnsupportedError
from kg.sql.results import Analysis, Gap, Output, Statement, Table
from kg.sql.scope import Scope
from kg.sql.session import Place, Session
from kg.sql.splitting import Piece, split
from kg.sql.statements import run_statement
from kg.sql.transactions import Fate, fates
from kg.sql.writer import Writer

_QUERY_STARTS = frozenset({"SELECT", "WITH", "(", "FROM", "VALUES", "PIVOT", "UNPIVOT", "TABLE"})


def analyse(
    sql: str,
    *,
    dialect: str | None,
    catalog: Catalog,
    default_database: str | None = None,
    default_schema: str | None = None,
    target: tuple[str, ...] | None = None,
) -> Analysis:
    """What the script reads, writes and derives. It never raises: what it cannot resolve is a gap.

    `target` is the table that the script's last bare query is written to. The text is redacted first, so
    SQL gives the same result before and after it is stored, and no result can quote a literal.
    """
    rules = dialect_named(dialect)
    pieces = split(redact_sql(sql, dialect), rules)
    place = Place(Table(target, target in catalog)) if target else None
    lifetimes = Lifetimes()

    def run(reshaped: frozenset[Table] = frozenset()) -> Analysis:
        session = Session(rules, catalog, target=place.table if place else None, reshaped=reshaped)
        session.database, session.schema = session.given(default_database), session.given(default_schema)
        return _script(pieces, session, place, lifetimes)

    with quietly():
        analysis = run()
        if lifetimes.transient:
            lifetimes.made_by.clear()
            lifetimes.moved_on.clear()
            analysis = run()
        if analysis.gaps and (reshaped := _read_and_reshaped(analysis)):
            lifetimes.made_by.clear()
            lifetimes.moved_on.clear()
            analysis = min(analysis, run(reshaped), key=lambda found: len(found.gaps))
    return analysis


def _read_and_reshaped(analysis: Analysis) -> frozenset[Table]:
    changes = (change for statement in analysis.statements for change in statement.changes)
    reshaped = {c.table for c in changes if c.effect in ENDINGS or c.sets or c.bare_query}
    return frozenset(table for table in analysis.reads if table.in_catalog and table in reshaped)


def _script(pieces: Sequence[Piece], session: Session, target: Place | None, lifetimes: Lifetimes) -> Analysis:
    queries = [i for i, piece in enumerate(pieces) if piece.tokens[0].key in _QUERY_STARTS]
    result = queries[-1] if queries else len(pieces) - 1
    statements = []
    for i, fate in enumerate(fates(pieces, session.dialect)):
        if fate.undone:
            statements.append(Statement(number=i + 1, rolled_back=True))
            continue
        session.number, session.guarded, session.read_at = i + 1, pieces[i].guarded or fate.maybe_undone, set()
        statement = _statement(pieces[i : i + 2], i + 1, session, target if i == result else None, lifetimes)
        statements.append(_in_context(statement, pieces[i], fate, session))
    statements = in_steps([_without_passing_drops(statement, lifetimes) for statement in statements])
    written = sorted({table for statement in statements for table in statement.writes})
    if target and not written and not any(statement.gaps for statement in statements):
        number = len(statements) + 1
        statements.append(Statement(gaps=(Gap(number, "there is no query", target.table),), number=number))
    return overall(statements, (Output(t, columns) for t in written if (columns := session.defined.get(t))))


def _in_context(statement: Statement, piece: Piece, fate: Fate, session: Session) -> Statement:
    """Adds what follows from the statement's place in the script."""
    step = None if piece.looped else statement.number
    follows = session.dialect.views_follow_renames and piece.keys[-3:] != ["NO", "SCHEMA", "BINDING"]
    changes = tuple(
        replace(
            change,
            certain=change.certain and not session.guarded,
            follows_renames=follows and change.effect is Effect.VIEW,
            step=step,
            survives_failure=fate.survives_failure,
        )
        for change in statement.changes
    )
    read = {table for table, _ in session.read_at}
    in_variables = (pair for pair in session.read_into_variables.items() if pair[0] not in read)
    doubted = statement.writes if fate.maybe_undone and not piece.guarded else ()
    gaps = (*statement.gaps, *(Gap(statement.number, "it may have been rolled back", table) for table in doubted))
    return replace(statement, changes=changes, gaps=gaps, read_at=tuple(sorted({*session.read_at, *in_variables})))


def _without_passing_drops(statement: Statement, lifetimes: Lifetimes) -> Statement:
    """A table that went by a passing name to a lasting one was renamed, and not dropped."""
    kept = (
        change
        for change in statement.changes
        if change.effect is not Effect.DROP or (change.table, statement.number) not in lifetimes.moved_on
    )
    return replace(statement, changes=tuple(kept))


def _statement(
    pieces: Sequence[Piece], number: int, session: Session, target: Place | None, lifetimes: Lifetimes
) -> Statement:
    piece, following = pieces[0], pieces[1] if len(pieces) > 1 else None
    definitions = _start(number, session, lifetimes)
    try:
        if not run_command(piece, following, definitions):
            run_statement(parse(piece, session.dialect), target, definitions)
        return definitions.writer.effects.statement()
    except UnsupportedError as error:
        cause = str(error)
    except RecursionError:
        cause = "the statement is nested too deeply"
    except Exception:
        # sqlglot's trees take more shapes than can be foreseen, and its messages quote the SQL.
        cause = "the statement has a form that is not supported"
    definitions = _start(number, session, lifetimes)
    effects, noted = definitions.writer.effects, False
    with suppress(Exception):
        noted = note_failure(piece, cause, definitions)
    if not noted:
        effects.gap(cause, target.table if target else None)
    return effects.statement()


def _start(number: int, session: Session, lifetimes: Lifetimes) -> Definitions:
    writer = Writer(session, Effects(number, session.spelling))
    session.steps = 0

    def evaluate(node: exp.Expr, scope: Scope) -> Relation:
        return query(node, scope, lambda change, inner: modify(change, inner, writer))

    return Definitions(Scope(session, evaluate), writer, lifetimes)
