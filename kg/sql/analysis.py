"""The lineage of a SQL script."""

from dataclasses import replace
from functools import partial

from kg.model.codes import Subtype
from kg.sql.bodies import function_result, run_call
from kg.sql.catalog import Catalog
from kg.sql.commands import run_command
from kg.sql.dialects import dialect_named
from kg.sql.effects import overall
from kg.sql.exports import run_export
from kg.sql.generated import with_generated
from kg.sql.lifetimes import Lifetimes
from kg.sql.lookup import moved_triggers
from kg.sql.ordering import ENDINGS, in_steps
from kg.sql.parsing import quietly
from kg.sql.procedural import run_procedural
from kg.sql.redact import redact_sql
from kg.sql.results import Analysis, Gap, Output, Statement, Table
from kg.sql.routines import defined_by
from kg.sql.running import Frame, Runner, Step
from kg.sql.session import Place, Session
from kg.sql.splitting import Piece, Program, is_query, program_of
from kg.sql.statements import run_statement
from kg.sql.ties import of_table
from kg.sql.triggers import fire
from kg.sql.values import Origin, Value
from kg.sql.variables import OUTCOME, set_variable, tree_of
from kg.sql.views import run_refresh, write_through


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
    program = program_of(redact_sql(sql, dialect), rules)
    place = Place(Table(target, target in catalog)) if target else None
    lifetimes = Lifetimes()

    def run(reshaped: frozenset[Table] = frozenset()) -> Analysis:
        lifetimes.start_again()
        session = Session(rules, catalog, target=place.table if place else None, reshaped=reshaped)
        session.database, session.schema = session.given(default_database), session.given(default_schema)
        return _script(program, session, place, lifetimes)

    with quietly():
        analysis = run()
        lifetimes.keep_detours(analysis.statements)
        if lifetimes.transient:
            analysis = run()
        if analysis.gaps and (reshaped := _read_and_reshaped(analysis)):
            analysis = min(analysis, run(reshaped), key=lambda found: len(found.gaps))
    return analysis


def _read_and_reshaped(analysis: Analysis) -> frozenset[Table]:
    changes = (change for statement in analysis.statements for change in statement.changes)
    reshaped = {c.table for c in changes if c.effect in ENDINGS or c.sets or c.bare_query}
    return frozenset(table for table in analysis.reads if table.in_catalog and table in reshaped)


def _script(program: Program, session: Session, target: Place | None, lifetimes: Lifetimes) -> Analysis:
    pieces = program.pieces
    queries = [i for i, piece in enumerate(pieces) if is_query(piece)]
    runner = Runner(session, lifetimes, _carry_out, _set_off)
    session.call = partial(function_result, runner)
    runner.run(Frame(program, target=(queries[-1] if queries else len(pieces) - 1, target) if target else None))
    statements = in_steps([lifetimes.without_passing_drops(statement) for statement in runner.statements])
    written = sorted({table for statement in statements for table in statement.writes})
    if target and not written and not any(statement.gaps for statement in statements):
        number = len(statements) + 1
        statements.append(Statement(gaps=(Gap(number, "there is no query", target.table),), number=number))
    analysis = overall(statements, (Output(t, columns) for t in written if (columns := session.defined.get(t))))
    moved = tuple(moved_triggers(session))
    return replace(analysis, routines=frozenset(runner.followed), set_aside=session.set_aside(), moved_triggers=moved)


def _carry_out(piece: Piece, step: Step) -> None:
    session = step.session
    database, schema = (name.text if name else None for name in (session.database, session.schema))
    path = [name.text for name in session.search_path or filter(None, [session.schema])]
    endings = session.hiding.lasting_endings(piece, session.dialect, is_sure=not session.guarded)
    for definition in (
        *defined_by(piece, endings, session.dialect, database, path),
        *of_table(piece, database, schema),
    ):
        routine = definition.routine
        session.definitions.append(definition._replace(certain=definition.certain and not session.guarded))
        if routine.kind == "trigger" and routine.table and routine.sql:
            step.definitions.lifetimes.keep(routine.key)
            if routine.key in session.hiding:
                step.effects.gap("a temporary table gets a trigger, which is not followed")
    if run_export(piece, step) or run_procedural(piece, step) or run_call(piece, step):
        return
    if run_refresh(piece, step) or run_command(piece, step.definitions):
        return
    rows = run_statement(tree_of(piece, session), step.target, step.definitions)
    write_through(piece, step)
    if rows is not None:
        step.frame.results.append(rows.with_rows(step.frame.control.steering(Subtype.FILTER)))
    if step.frame.is_body or session.variables:
        # Whether an UPDATE or a DELETE found rows depends on its target too.
        searched = step.effects.writes if piece.key(0) in ("UPDATE", "DELETE", "MERGE") else set()
        tables = frozenset(step.effects.reads | searched)
        origins = frozenset(Origin(table, None, Subtype.UNSPECIFIED, None) for table in tables)
        set_variable(OUTCOME, Value(origins, tables), session)


def _set_off(piece: Piece, runner: Runner) -> None:
    runner.statements[-1] = with_generated(runner.statements[-1], piece, runner.session)
    fire(piece, runner)
