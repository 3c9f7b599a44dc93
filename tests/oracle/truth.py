"""What the answers are held against: the words that DuckDB's cells held.

A column depends on a source's column if it holds that column's word. A table depends on a source if its column `k`
holds the word of the source's `k`. Outside a run, questions are about the three sources, which never change. Within a
run, any table is a source, and was used if the word that it was given in that run arrived.

A name that a rename left free stands for the renamed table, until another takes it. `impact` and `tagged` may list
such a name, and need list only the present one. Where a rename gives a table a name that none had before, an answer
may also know the table by that name at earlier times. It must be the same table: a drop ends both rules.

In two cases the values settle nothing, and either answer passes:
- A view that DuckDB cannot read, since a table or column under it is gone, has no values to look at. That holds for
  the time in which it is broken, and so for a flow into it that was seen at no other time.
- A flow that came and went within one attempt has no time in the reports. It is no false yes, and no miss.

Within a standing perimeter, a no is also false if the values arrive in one of the history's twins (twins.py).
"""

from itertools import dropwhile

from tests.oracle.engine import TRAIL


def _holds(state, name, column, word):
    relation = state.get(name)
    if relation and relation.words is None:
        return None
    return bool(relation) and word in relation.words.get(column or TRAIL, ())


def _word(source):
    name, column = source
    return f"{name}.{column or TRAIL}"


def flows(history, target, source, attempt, *, listing=False):
    """Whether the values were there after an attempt, or with None after any. Gives None where nothing settles it."""
    name, column = target
    if attempt is not None:
        if name in attempt.future_names:
            return False if _holds(attempt.after, attempt.future_names[name], column, _word(source)) is False else None
        found = _holds(attempt.after, attempt.former_names.get(name, name), column, _word(source))
        return None if found and listing and name in attempt.former_names else found
    seen = {flows(history, target, source, one, listing=listing) for one in history.attempts}
    if True in seen:
        return True
    within = {
        _holds(state, other, column, _word(source))
        for before, one in zip([None, *history.attempts], history.attempts, strict=False)
        for other in {name, one.former_names.get(name, name), before.former_names.get(name, name) if before else name}
        for state in one.states[:-1]
    }
    return None if (seen | within) - {False} else False


def later_names(history, name, attempt):
    """The new names under which a listing may show the table that had this name after an attempt, or after any."""
    attempts = history.attempts if attempt is None else [attempt]
    return {later for one in attempts for later, now in one.future_names.items() if now == name}


def used_in(run, target, source):
    """Whether the run's statements brought values from the source into the target, once they had written it."""
    word = f"{run.name}:{_word(source)}"
    steps = [step for attempt in run.attempts for step in zip(attempt.statements, attempt.states, strict=False)]
    since = dropwhile(lambda step: step[0].target != target[0], steps)
    return any(_holds(state, *target, word) for _, state in since)
