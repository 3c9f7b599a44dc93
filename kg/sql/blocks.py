"""Finds the structure of a script: its blocks, branches, loops and error handlers."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from kg.sql.lexer import words

EXITS = words("RETURN LEAVE EXIT GOTO BREAK CONTINUE ITERATE")
NOTICES = words("NOTICE INFO LOG DEBUG WARNING")
"""The levels at which RAISE only sends a message."""
_TRANSACTION_WORDS = words("; TRANSACTION TRAN WORK ISOLATION READ NAME IMMEDIATE DISTRIBUTED DEFERRED EXCLUSIVE")
_LABELLED = words("BEGIN LOOP WHILE REPEAT FOR")
_DEEPEST = 40


class Role(Enum):
    STATEMENT = auto()
    DECLARATION = auto()
    """One entry of a DECLARE section."""
    CONDITION = auto()
    """The head of a branch or a loop."""
    MARK = auto()
    """Words that do nothing, such as END IF."""


@dataclass
class Branches:
    arms: list[tuple[int | None, list["Node"]]]
    """Each condition with its statements. ELSE has no condition."""


@dataclass
class Loop:
    head: int | None
    body: list["Node"]


@dataclass
class Block:
    body: list["Node"]
    handlers: list[list["Node"]] = field(default_factory=list)
    catches: bool = False
    """A handler may let the script go on. If all raise the error again, the body of a script that succeeded ran."""


Node: TypeAlias = int | Branches | Loop | Block
"""A number is the index of one statement."""


@dataclass
class Span:
    start: int
    end: int
    role: Role
    guarded: bool = False


class Parser:
    def __init__(self, keys: Sequence[str], end_of: Callable[[int], int], *, tsql: bool, sections: bool) -> None:
        """`end_of` finds where a plain statement ends. With `sections`, one DECLARE covers all up to BEGIN."""
        self._keys, self._end_of, self._tsql, self._sections = keys, end_of, tsql, sections
        self._at = self._depth = 0
        self._left = False
        self.spans: list[Span] = []
        self.nodes = self._sequence(())

    def _key(self, ahead: int = 0) -> str:
        return self._keys[self._at + ahead] if self._at + ahead < len(self._keys) else ";"

    def _take(self, end: int, role: Role) -> int:
        # After RETURN, nothing is sure to run.
        self.spans.append(Span(self._at, end, role, self._left))
        leaves_loop = self._key() not in ("RETURN", "GOTO") and (end == self._at + 1 or self._key(1) == "WHEN")
        goes_on = leaves_loop or self._key(1) in ("NEXT", "QUERY")
        self._left |= role is Role.STATEMENT and self._key() in EXITS and not goes_on
        self._at = end
        return len(self.spans) - 1

    def _skip_fillers(self) -> bool:
        """Moves past separators and labels, and says whether any text is left."""
        while self._at < len(self._keys):
            if self._key() in (";", "GO", "/"):
                # RETURN leaves only its own batch.
                self._left &= self._key() != "GO"
                self._at += 1
            elif [self._key(i) for i in (0, 1, 3, 4)] == ["<", "<", ">", ">"]:
                self._at += 5
            elif self._key(1) == ":" and (self._tsql or self._key(2) in _LABELLED):
                self._at += 2
            else:
                return True
        return False

    def _sequence(self, until: Collection[str]) -> list[Node]:
        nodes: list[Node] = []
        while self._skip_fillers() and self._key() not in until:
            nodes.append(self._node())
        return nodes

    def _node(self) -> Node:
        if self._depth >= _DEEPEST:
            return self._take(len(self._keys), Role.CONDITION)
        self._depth += 1
        first = len(self.spans)
        node = self._tsql_node() if self._tsql else self._standard_node()
        if isinstance(node, Block):
            node.catches = not all(map(self._raises, node.handlers))
            handled = (each for handler in node.handlers for each in handler if isinstance(each, int))
            first = first if node.catches else next(handled, len(self.spans))
        for span in () if isinstance(node, int) else self.spans[first:]:
            span.guarded = True
        self._depth -= 1
        return node

    def _raises(self, handler: Sequence[Node]) -> bool:
        spans = (self.spans[node] for node in handler if isinstance(node, int))
        statements = [self._keys[span.start : span.end] for span in spans if span.role is Role.STATEMENT]
        last = statements[-1] if statements else [""]
        return last[0] == "THROW" or (last[0] == "RAISE" and not NOTICES.intersection(last[1:2]))

    def _opens_block(self) -> bool:
        return self._key() == "BEGIN" and self._key(1) not in _TRANSACTION_WORDS

    def _statement(self, role: Role = Role.STATEMENT) -> int:
        return self._take(self._end_of(self._at), role)

    def _tsql_node(self) -> Node:
        if self._key() == "IF":
            arms: list[tuple[int | None, list[Node]]] = [(self._statement(Role.CONDITION), self._one())]
            while arms[-1][0] is not None and self._skip_fillers() and self._key() == "ELSE":
                self._at += 1
                arms.append((self._statement(Role.CONDITION) if self._key() == "IF" else None, self._one()))
            return Branches(arms)
        if self._key() == "WHILE":
            return Loop(self._statement(Role.CONDITION), self._one())
        if not self._opens_block():
            return self._statement()
        block = Block(self._tsql_block())
        if self._skip_fillers() and (self._key(), self._key(1)) == ("BEGIN", "CATCH"):
            block.handlers.append(self._tsql_block())
        return block

    def _one(self) -> list[Node]:
        """In T-SQL a condition holds for the next statement or block alone."""
        return [self._node()] if self._skip_fillers() else []

    def _tsql_block(self) -> list[Node]:
        self._at += 1 + (self._key(1) == "TRY")
        if self._key() == "ATOMIC" and ")" in self._keys[self._at :]:
            self._at = self._keys.index(")", self._at) + 1
        body: list[Node] = [self._take(self._at + 1, Role.MARK)] if self._key() == "CATCH" else []
        body += self._sequence(("END",))
        if self._key() == "END":
            body.append(self._take(self._at + 1 + (self._key(1) in ("TRY", "CATCH")), Role.MARK))
        return body

    def _standard_node(self) -> Node:
        key = self._key()
        if self._opens_block() or (key == "DECLARE" and self._sections and "BEGIN" in self._keys[self._at :]):
            return self._block()
        if key in ("IF", "CASE"):
            return self._branches()
        if key in ("WHILE", "FOR", "FOREACH"):
            head = self._head(("LOOP", "DO"))
            return Loop(head, self._sequence(("END",)) + self._end())
        if key in ("LOOP", "REPEAT"):
            self._at += 1
            body = self._sequence(("END", "UNTIL"))
            until = self._head(("END",), inclusive=False) if self._key() == "UNTIL" else None
            return Loop(until, body + self._end())
        return self._statement()

    def _block(self) -> Block:
        body: list[Node] = []
        while self._skip_fillers() and self._key() != "BEGIN":
            if self._key() == "DECLARE":
                self._at += 1
            else:
                body.append(self._statement(Role.DECLARATION))
        self._at += 1 + (self._key(1) == "ATOMIC") + 2 * (self._key(1) == "NOT")
        block = Block(body + self._sequence(("END", "EXCEPTION")))
        while self._key() in ("EXCEPTION", "WHEN"):
            block.handlers.append([self._head(("THEN",), Role.MARK), *self._sequence(("END", "WHEN"))])
        (block.handlers or [block.body])[-1].extend(self._end())
        return block

    def _branches(self) -> Branches:
        arms: list[tuple[int | None, list[Node]]] = []
        further = ("ELSIF", "ELSEIF", "WHEN")
        while not arms or self._key() in further:
            arms.append((self._head(("THEN",)), self._sequence((*further, "ELSE", "END"))))
        if self._key() == "ELSE":
            self._at += 1
            arms.append((None, self._sequence(("END",))))
        arms[-1][1].extend(self._end())
        return Branches(arms)

    def _head(self, closers: Collection[str], role: Role = Role.CONDITION, *, inclusive: bool = True) -> int:
        """Takes the words up to THEN or LOOP, but not to one that belongs to a CASE expression among them."""
        cases = 0
        for at in range(self._at + 1, len(self._keys)):
            key = self._keys[at]
            if key == ";" or (key in closers and not cases):
                return self._take(at + (inclusive and key != ";"), role)
            cases += (key == "CASE") - (key == "END")
        return self._take(len(self._keys), role)

    def _end(self) -> list[Node]:
        return [self._statement(Role.MARK)] if self._key() == "END" else []
