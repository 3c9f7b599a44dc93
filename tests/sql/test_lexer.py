"""Plain text is cut in stretches, which end wherever a comment or a quotation may start."""

import pytest

from kg.sql.dialects import dialect_named
from kg.sql.lexer import tokenize


@pytest.mark.parametrize(
    ("sql", "texts"),
    [
        ("v$session.a$b$ c", ["v$session", ".", "a$b$", " ", "c"]),
        ("1$a$ x $a$", ["1", "$a$ x $a$"]),
        ("a||e'\\''::b--c", ["a", "||", "e'\\''", "::", "b", "--c"]),
        ("<removed>'a'-1", ["<removed>", "'a'", "-", "1"]),
    ],
)
def test_a_token_is_whole_across_the_end_of_a_stretch(sql, texts):
    assert [token.text for token in tokenize(sql, dialect_named("postgres"))] == texts
