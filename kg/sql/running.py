"""Goes through a script as the database would, along every branch, and numbers the statements that it meets."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from kg.model.codes import Effect, Subtype
from kg.sql.blocks import Block, Branches, Loop, Node, Role
from kg.sql.changes import modify
from kg.sql.commands import note_failure
from kg.sql.definitions import Definitions
from kg.sql.effects import Effects
from kg.sql.lifetimes import Lifetimes
from kg.sql.queries import query
from kg.sql.relations import Relation, UnsupportedError
from kg.sql.results import Gap, Statement
from kg.sql.routines import Routine
from kg.sql.scope import Scope, Source
from kg.sql.session import Place, Session
from kg.sql.splitting import Piece, Program
from kg.sql.states import State, joined
from kg.sql.transactions import Fate, fates
from kg.sql.values import CONSTANT, Value, combined, unresolved
from kg.sql.writer import Writer

MOST_STATEMENTS = 5000
"""How many statements are read before no further call is followed, and no loop is gone through again."""
_MOST_ROUNDS = 8
_MAY_NOT_HAVE_RUN = "control flow: the statement that writes it may not have run"


class Context(NamedTuple):
    """What holds for a statement because of where it stands."""

    control: Value = CONSTANT
    """The conditions that it runs under."""
    guarded: bool = False
    conditional: bool = False
    """It may not have run though there were rows for it. A loop over no rows is like an INSERT of none."""
    looped: bool = False
    survives_failure: bool = False


@dataclass
class Frame:
    """One run of a script, or of a routine's body."""

    program: Program
    outer: Context = field(default_factory=Context)
    """The place of the call."""
    routine: Routine | None = None
    is_body: bool = False
    fates: list[Fate] = field(default_factory=list)
    target: tuple[int, Place] | None = None
    """The piece whose rows go to the caller's table, and that table."""
    context: Context = field(default_factory=Context)
    left: Value | None = None
    """The conditions under which it has returned so far. None before the first RETURN."""
    exits: list[State] = field(default_factory=list)
    loop_exits: list[tuple[State, Value]] = field(default_factory=list)
    tried: list[list[State]] = field(default_factory=list)
    """For each enclosing block that catches errors, the states in which one may be raised."""
    returned: list[Value] = field(default_factory=list)
    results: list[Relation] = field(default_factory=list)
    """The rows that it returns, or sends to the client."""
    skips_rows: Value = CONSTANT
    """The conditions under which a trigger returns NULL."""
    cursors: dict[str, Piece] = field(default_factory=dict)
    outputs: frozenset[str] = frozenset()

    @property
    def control(self) -> Value:
        """The conditions, within this frame, of the statement that is being read."""
        return combined([self.context.control, self.left or CONSTANT, *(value for _, value in self.loop_exits)])


@dataclass
class Step:
    """One statement while it is carried out."""

    runner: "Runner"
    definitions: Definitions
    target: Place | None
    condition: Value = CONSTANT
    """For the head of a branch or a loop, what it tests."""
    ends_path: bool = False
    """What follows it in its block is not reached from it."""

    @property
    def session(self) -> Session:
        return self.runner.session

    @property
    def frame(self) -> Frame:
        return self.runner.frames[-1]

    @property
    def effects(self) -> Effects:
        return self.definitions.writer.effects


Action = Callable[[Piece, Step], None]


class Runner:
    def __init__(
        self, session: Session, lifetimes: Lifetimes, carry_out: Action, after: Callable[[Piece, "Runner"], None]
    ) -> None:
        """`after` is called when a statement is the last of `statements`, and runs what that one sets off."""
        self.session, self._lifetimes, self.carry_out, self._after = session, lifetimes, carry_out, after
        self.statements: list[Statement] = []
        self.frames: list[Frame] = []
        self.followed: set[Routine] = set()
        self.place = Context()
        """The whole context of the statement that is being read."""
        self.spent = 0

    def run(self, frame: Frame) -> None:
        frame.fates = fates(frame.program.pieces, self.session.dialect)
        self.frames.append(frame)
        try:
            goes_on = self._sequence(frame.program.nodes)
        finally:
            self.frames.pop()
        if frame.exits:
            ends = [*frame.exits, *([State.of(self.session)] if goes_on else ())]
            joined(ends, frame.left or CONSTANT).restore(self.session)

    @contextmanager
    def interrupted(self) -> Iterator[None]:
        """Within this, other statements run in the middle of one. They come before it in the list."""
        session = self.session
        saved = session.guarded, session.read_at, session.steps, self.place
        try:
            yield
        finally:
            session.guarded, session.read_at, session.steps, self.place = saved
            session.number = len(self.statements) + 1

    def _sequence(self, nodes: Sequence[Node]) -> bool:
        """Says whether its end can be reached."""
        goes_on = True
        for node in nodes:
            if isinstance(node, int):
                goes_on &= not self._piece(node).ends_path
            elif isinstance(node, Branches):
                goes_on &= self._branches(node)
            elif isinstance(node, Loop):
                self._loop(node)
            else:
                goes_on &= self._block(node)
        return goes_on

    @contextmanager
    def _under(self, condition: Value, *, conditional: bool = True, looped: bool = False) -> Iterator[None]:
        frame = self.frames[-1]
        before = frame.context
        frame.context = before._replace(
            control=combined([before.control, condition]),
            conditional=before.conditional or conditional,
            looped=before.looped or looped,
        )
        try:
            yield
        finally:
            frame.context = before

    def _branches(self, node: Branches) -> bool:
        ends, tested = [], CONSTANT
        for head, body in node.arms:
            if head is not None:
                with self._under(tested):
                    tested = combined([tested, self._piece(head).condition])
            before = State.of(self.session)
            with self._under(tested):
                if self._sequence(body):
                    ends.append(State.of(self.session))
            before.restore(self.session)
        if node.arms[-1][0] is not None:
            ends.append(State.of(self.session))
        if ends:
            joined(ends, tested).restore(self.session)
        return bool(ends)

    def _loop(self, node: Loop) -> None:
        """Goes round until no variable gains a source, and keeps the statements of the last round."""
        frame, first = self.frames[-1], len(self.statements)
        outer_exits, over_rows = list(frame.loop_exits), False
        if node.head is not None:
            over_rows = frame.program.pieces[node.head].key(0) in ("FOR", "FOREACH")
        for rounds in range(1, _MOST_ROUNDS + 1):
            del self.statements[first:]
            before, control = State.of(self.session), frame.control
            tested = CONSTANT if node.head is None else self._piece(node.head).condition
            with self._under(tested, conditional=not over_rows, looped=True):
                self._sequence(node.body)
                left_early = [state for state, _ in frame.loop_exits[len(outer_exits) :]]
                after = joined([before, State.of(self.session), *left_early], combined([tested, frame.control]))
            after.restore(self.session)
            if after == before and control == frame.control:
                break
            if rounds == _MOST_ROUNDS or self.spent > MOST_STATEMENTS:
                number = len(self.statements) + 1
                self.statements.append(Statement(gaps=(Gap(number, "a loop is too complex to follow"),), number=number))
                break
        frame.loop_exits = outer_exits

    def _block(self, node: Block) -> bool:
        frame, before = self.frames[-1], State.of(self.session)
        if node.handlers:
            frame.tried.append([before])
            with self._under(CONSTANT, conditional=node.catches):
                ends = [State.of(self.session)] if self._sequence(node.body) else []
            failed = joined(frame.tried.pop(), CONSTANT)
            with self._under(CONSTANT):
                for handler in node.handlers:
                    failed.restore(self.session)
                    ends += [State.of(self.session)] if self._sequence(handler) else []
            joined(ends or [failed], CONSTANT).restore(self.session)
        goes_on = bool(ends) if node.handlers else self._sequence(node.body)
        # A variable that the block declares hides an outer one only within the block.
        for piece in (frame.program.pieces[each] for each in node.body if isinstance(each, int)):
            if piece.role is Role.DECLARATION and (name := piece.name_at(0)[0][0]) in before.variables:
                self.session.variables[name] = before.variables[name]
        return goes_on

    def _piece(self, index: int) -> Step:
        frame = self.frames[-1]
        piece, fate, inner, outer = frame.program.pieces[index], frame.fates[index], frame.context, frame.outer
        if fate.undone and piece.role is Role.STATEMENT:
            self.statements.append(Statement(number=len(self.statements) + 1, rolled_back=True))
            return self._start(None)
        # A body in PostgreSQL is one transaction, unless it commits.
        is_atomic = frame.is_body and self.session.dialect.name == "postgres"
        is_atomic = is_atomic and not any(other.key(0) == "COMMIT" for other in frame.program.pieces)
        place = Context(
            combined([outer.control, frame.control]),
            outer.guarded or piece.guarded or fate.maybe_undone,
            outer.conditional or inner.conditional or frame.left is not None,
            outer.looped or inner.looped,
            outer.survives_failure or (fate.survives_failure and not is_atomic),
        )
        target = frame.target[1] if frame.target and frame.target[0] == index else None
        step = self.statement(piece, place, self.carry_out, target, undone=fate.maybe_undone and not piece.guarded)
        self._after(piece, self)
        for states in frame.tried:
            states.append(State.of(self.session))
        return step

    def statement(
        self, piece: Piece, place: Context, action: Action, target: Place | None = None, *, undone: bool = False
    ) -> Step:
        """Adds one statement to the list. `undone` says that it may have been rolled back."""
        session = self.session
        self.place, self.spent = place, self.spent + 1
        session.number, session.guarded, session.read_at = len(self.statements) + 1, place.guarded, set()
        step = self._attempt(piece, action, target)
        effects = step.effects
        effects.renumber(len(self.statements) + 1)
        for table in sorted(effects.writes):
            effects.steer(table, place.control.steering(Subtype.FILTER))
            if undone:
                effects.gap("it may have been rolled back", table)
            elif place.conditional and any(edge.target == table for edge in effects.table_edges):
                effects.gap(_MAY_NOT_HAVE_RUN, table)
        self.statements.append(self._in_context(effects.statement(), piece, place))
        return step

    def _attempt(self, piece: Piece, action: Action, target: Place | None) -> Step:
        step = self._start(target)
        try:
            action(piece, step)
            return step
        except UnsupportedError as error:
            cause = str(error)
        except RecursionError:
            cause = "the statement is nested too deeply"
        except Exception:
            # sqlglot's trees take more shapes than can be foreseen, and its messages quote the SQL.
            cause = "the statement has a form that is not supported"
        step, noted = self._start(target), False
        step.condition = unresolved(cause)
        with suppress(Exception):
            noted = note_failure(piece, cause, step.definitions)
        if not noted:
            step.effects.gap(cause, target.table if target else None)
        return step

    def _start(self, target: Place | None) -> Step:
        session = self.session
        writer = Writer(session, Effects(session.number, session.spelling))
        session.steps = 0

        def evaluate(node: exp.Expr, scope: Scope) -> Relation:
            return query(node, scope, lambda change, inner: modify(change, inner, writer))

        # A record's fields are read as the columns of a table in an enclosing query are.
        records = tuple(Source((name,), record) for name, record in session.records.items())
        return Step(self, Definitions(Scope(session, evaluate, sources=records), writer, self._lifetimes), target)

    def _in_context(self, statement: Statement, piece: Piece, place: Context) -> Statement:
        """Adds what follows from the statement's place in the script."""
        session = self.session
        follows = session.dialect.views_follow_renames and piece.keys[-3:] != ["NO", "SCHEMA", "BINDING"]
        changes = tuple(
            replace(
                change,
                certain=change.certain and not place.guarded,
                follows_renames=follows and change.effect is Effect.VIEW,
                binding=session.bindings.get(change.table)
                if change.effect is Effect.VIEW or change.bare_query
                else None,
                step=None if place.looped else statement.number,
                survives_failure=place.survives_failure,
            )
            for change in statement.changes
        )
        read = {table for table, _ in session.read_at}
        in_variables = (pair for pair in session.read_into_variables.items() if pair[0] not in read)
        return replace(statement, changes=changes, read_at=tuple(sorted({*session.read_at, *in_variables})))
