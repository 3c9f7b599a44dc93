"""The SPARQL lexer. It checks nothing, so give it only text that a parser has accepted or will check."""

import re
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*"""|"(?:[^"\\]|\\.)*"'
    r"|'''(?:[^'\\]|\\.|'(?!''))*'''|'(?:[^'\\]|\\.)*'"
    r'|<[^<>"{}|^`\x00-\x20]*>|#[^\n\r]*|[?$]\w+|@[\w-]+|(?:\w[\w.-]*)?:(?:[\w:%.-]|\\.)*|\w+|\S',
    re.DOTALL,
)


class Token(NamedTuple):
    word: str
    """A keyword is in capitals, and a variable starts with `?`."""
    start: int
    end: int


def tokenize(query: str) -> list[Token]:
    found = []
    for match in _TOKEN.finditer(query):
        word = match[0]
        if word[0] != "#":
            word = f"?{word[1:]}" if word[0] == "$" else word.upper() if word.isalpha() else word
            found.append(Token(word, match.start(), match.end()))
    return found


def variables(query: str) -> list[str]:
    """Their names, without `?`, in the order of their first use."""
    return list(dict.fromkeys(word[1:] for word, _, _ in tokenize(query) if word[0] == "?" and word != "?"))


def keywords(query: str) -> set[str]:
    """The keywords and the names of built-in functions, in capitals."""
    return {word for word, _, _ in tokenize(query) if word.isalpha()}


def without_comments(query: str) -> str:
    return _TOKEN.sub(lambda match: "" if match[0][0] == "#" else match[0], query) if "#" in query else query


def closing(tokens: list[Token], index: int) -> int | None:
    """The position of the bracket that closes the one at `index`."""
    opening = tokens[index].word
    close, depth = {"(": ")", "{": "}"}[opening], 0
    for position in range(index, len(tokens)):
        depth += (tokens[position].word == opening) - (tokens[position].word == close)
        if depth == 0:
            return position
    return None


def nests_exists(query: str) -> bool:
    """Whether the query has an EXISTS within another."""
    tokens = tokenize(query) if "EXISTS" in query.upper() else []
    starts = [index for index, token in enumerate(tokens) if token.word == "EXISTS"]
    return any(inner < (closing(tokens, outer + 1) or 0) for outer, inner in pairwise(starts))


def substitute(query: str, variable: str, text: str) -> str:
    return _TOKEN.sub(lambda match: text if match[0] in (variable, f"${variable[1:]}") else match[0], query)


def without_prefixes(query: str) -> str:
    """With every IRI written out, so that the query can stand within another."""
    namespaces: dict[str, str] = {}
    pieces, done = [], 0
    tokens = iter(tokenize(query))
    for word, start, _ in tokens:
        prefix, colon, name = word.partition(":")
        if word == "PREFIX":
            declared, namespace = next(tokens), next(tokens)
            namespaces[declared.word[:-1]] = namespace.word[1:-1]
            done = namespace.end
        elif colon and prefix in namespaces:
            name = re.sub(r"(?<!\\)\.+$", "", name)
            pieces += [query[done:start], f"<{namespaces[prefix]}{name}>".replace("\\", "")]
            done = start + len(prefix) + 1 + len(name)
    # The line end closes a comment on the last line.
    return "".join([*pieces, query[done:], "\n"])
