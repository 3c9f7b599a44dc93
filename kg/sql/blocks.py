"""Finds the statements of a script that stand under IF, in a loop, or in a block that catches errors."""

from collections.abc import Sequence
from dataclasses import dataclass

from kg.sql.lexer import words

_LOOPS = words("WHILE FOR LOOP REPEAT")
_EXITS = words("RETURN LEAVE EXIT GOTO")


@dataclass
class _Block:
    guards: bool = False
    loops: bool = False


def guards(keys: Sequence[str], spans: Sequence[tuple[int, int]], *, tsql: bool) -> list[tuple[bool, bool]]:
    """For each statement, whether it may not have taken effect, and whether it may have run more than once."""
    blocks: list[_Block] = []
    around: list[list[_Block]] = []
    # In T-SQL a condition holds for the next statement or block alone. After RETURN, nothing is sure to run.
    waiting: list[_Block] = []
    left: list[_Block] = []
    at = 0
    for start, end in spans:
        # The words that open a block stand between the statements.
        for key in keys[at:start]:
            if key in ("BEGIN", "LOOP", "REPEAT"):
                loops = key in _LOOPS or any(block.loops for block in waiting)
                blocks.append(_Block(loops or bool(waiting), loops))
                waiting = []
            elif key == "TRY" and blocks:
                blocks[-1].guards = True
            elif key == "ELSE" and tsql:
                waiting = [_Block(guards=True)]
        head, at = keys[start], end
        around.append([*blocks, *waiting, *left])
        if head in ("IF", "CASE", "WHILE", "FOR"):
            (waiting if tsql else blocks).append(_Block(True, head in _LOOPS))
            continue
        waiting = []
        if head in ("EXCEPTION", "CATCH") and blocks:
            blocks[-1].guards = True
        elif head in ("END", "UNTIL"):
            del blocks[-1:]
        elif head in _EXITS:
            left = [_Block(guards=True)]
    return [(any(block.guards for block in own), any(block.loops for block in own)) for own in around]
