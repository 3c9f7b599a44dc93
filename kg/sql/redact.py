"""Removes from SQL what may be secret, and leaves what lineage needs."""

import re
from dataclasses import dataclass, replace
from functools import partial

from kg.redaction.locations import clean_location, settled
from kg.redaction.names import is_secret_name
from kg.sql.code_strings import holds_code, requoted, unquoted
from kg.sql.dialects import Dialect, DoubleQuote, dialect_named
from kg.sql.lexer import REMOVED, UNKNOWN_NAME, Kind, Token, tokenize, words

_BLANK = "''"
_NAME_LIKE = re.compile(r'"[^\W\d][\w ]{0,62}"')
_NAMING_CALL = re.compile(
    r"READ_(PARQUET|CSV|JSON|NDJSON|TEXT|BLOB|XLSX|AVRO|FILES)\w*|(PARQUET|DELTA|ICEBERG)_SCAN|IDENTIFIER|TABLE"
)
_QUERY_WORDS = frozenset({"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"})
_CLAUSES = _QUERY_WORDS | words("WHERE GROUP ORDER HAVING QUALIFY LIMIT SET VALUES WITH RETURNING THROW")
_MOVES = frozenset({"COPY", "UNLOAD", "LOAD", "BULK", "EXPORT", "IMPORT"})
_BEFORE_FILE = frozenset({"INFILE", "INPATH", "OUTFILE", "DUMPFILE", "DIRECTORY", "BULK"})
_LOCATIONS = frozenset({"LOCATION", "EXTERNAL_LOCATION", "PATH", "URI", "URL"})
_BEFORE_NAME = frozenset({"FROM", "JOIN", "INTO", "TABLE", "VIEW", "UPDATE", "AS"})
_BEFORE_COLUMN = frozenset({"SELECT", "DISTINCT", "WHERE", "AND", "OR", "NOT", "ON", "BY", "SET", "HAVING"})
_ACCOUNTS = frozenset({"USER", "ROLE", "LOGIN", "SECRET", "SERVER", "CREDENTIAL", "GROUP", "CONNECTION"})
_BEGINS = frozenset({"CREATE", "ALTER", "EXEC", "EXECUTE"})
_OPENS_BODY = words("BEGIN THEN ELSE LOOP")
_BODY_STATEMENTS = words("COPY UNLOAD EXPORT CREATE ALTER")
_NAME_FOLLOWERS = words("END ELSE WHEN , . =")
_MAY_HOLD_PASSWORDS = _MOVES | words("CREATE ALTER SET GRANT CONNECT EXEC EXECUTE")
_NOTED = _OPENS_BODY | _BEGINS | _CLAUSES | words("; ( [ { ) ] } FROM IDENTIFIED")
"""Every key that `_Redaction._note` acts on."""
_BETWEEN = (Kind.SPACE, Kind.COMMENT)
_DEEPEST_CODE = 3
_ASSIGNS = frozenset({"=", "=>", ":="})
# Five tokens, of which the fourth begins a login: CONNECT user/, Db2's USER name USING, .LOGON, and psql's \c.
_LOGIN = re.compile(r"\tCONN(ECT)?\t[^\t]+\t[/\[]$|(^USER\t.*\tUSING|\.\tLOGON|\\\tC(ONNECT)?)(\t[^\t]*){2}$")
_is_secret = partial(is_secret_name, in_sql=True)


def redact_sql(sql: str, dialect: str | None = None) -> str:
    """The SQL without comments, passwords or string literals, but for those that name a table or file.

    A string that is itself SQL, such as the body of a procedure, stays and is redacted in the same way.
    """
    rules = dialect_named(dialect)
    return settled(lambda text: _Redaction(_trusted_tokens(text, rules), rules).text(), sql, REMOVED)


def _trusted_tokens(sql: str, dialect: Dialect) -> list[Token]:
    """The tokens, up to the point where it is no longer certain what is inside a string."""
    tokens = list(tokenize(sql, dialect))
    if not dialect.name and any(mark in sql for mark in ("\\", "'''", '"""')):
        other = list(tokenize(sql, replace(dialect, backslash_escapes=True, triple_quotes=True)))
        if _is_sound(other) and not _is_sound(tokens):
            tokens = other
        elif _is_sound(other) == _is_sound(tokens):
            differ = (i for i, (ours, its) in enumerate(zip(tokens, other, strict=False)) if ours != its)
            if (at := next(differ, None)) is not None:
                return [*tokens[:at], Token(Kind.SYMBOL, REMOVED)]
    if not tokens or tokens[-1].kind is not Kind.UNCLOSED:
        return tokens
    # The quote that is missing may be an earlier one, and then strings and code have changed places.
    last_statement = max((i for i, token in enumerate(tokens) if token.key == ";"), default=0)
    suspects = (
        i
        for i, token in enumerate(tokens)
        if (token.kind is Kind.STRING or token.text[0] == tokens[-1].text[0])
        and (i >= last_statement or _runs_on(tokens, i) or ";" in token.text)
    )
    return [*tokens[: next(suspects, -1)], Token(Kind.SYMBOL, REMOVED)]


def _runs_on(tokens: list[Token], at: int) -> bool:
    return at + 1 < len(tokens) and tokens[at + 1].kind in (Kind.WORD, Kind.NUMBER)


def _is_sound(tokens: list[Token]) -> bool:
    return not any(
        token.kind is Kind.UNCLOSED
        or token.key == "\\"
        or (token.kind in (Kind.STRING, Kind.QUOTED) and _runs_on(tokens, i))
        for i, token in enumerate(tokens)
    )


@dataclass
class _Bracket:
    """What is known of the text since the innermost open bracket, or since the statement began."""

    opener: str = ""
    clause: str = ""
    lists_files: bool = False
    lists_values: bool = False


class _Redaction:
    def __init__(self, tokens: list[Token], dialect: Dialect, depth: int = 0) -> None:
        """`depth` counts the strings that the text stands in."""
        self.dialect, self.depth = dialect, depth
        self.tokens: list[Token] = []
        self.spaces = [""]  # What stands before each token, and after the last.
        for token in tokens:
            if token.kind in _BETWEEN:
                self.spaces[-1] += token.text if token.kind is Kind.SPACE else " "
            else:
                self.tokens.append(token)
                self.spaces.append("")
        self._keys = [token.key for token in self.tokens]
        starts = [token.text[0] for token in self.tokens]
        self.has_backticks = "`" in starts
        quoted = (i for i, start in enumerate(starts) if start == '"')
        self.quotes_names = not self.has_backticks and any("." in (self._key(i - 1), self._key(i + 1)) for i in quoted)
        self._begin_statement(0)

    def text(self) -> str:
        out: list[str] = []
        at = 0
        while at < len(self.tokens):
            if self.in_query and (key := self._keys[at]) and key not in _NOTED:
                # Most tokens are a query's names and commas, which hide nothing and open nothing.
                text, end = self.tokens[at].text, at + 1
            elif (end := self._secret_end(at)) > at:
                text = _BLANK
            else:
                text, end = self._redacted(at), at + 1
                self._note(at)
            # Two strings side by side would read as one, or as a triple quote.
            touching = text[0] == "'" and bool(out) and out[-1][-1] == "'"
            out.append((self.spaces[at] or " " * touching) + text)
            at = end
        return "".join(out) + self.spaces[-1]

    def _key(self, at: int) -> str:
        return self._keys[at] if 0 <= at < len(self._keys) else ""

    def _begin_statement(self, at: int) -> None:
        self.start, self.head = at, self._key(at)
        opening = {self._key(i) for i in range(at, at + 5)}
        self.defines_table = bool(opening & {"TABLE", "VIEW"})
        self.about_account = self.head in ("CREATE", "ALTER") and bool(opening & _ACCOUNTS)
        self.identifies = False
        self.in_query = self.head in ("FROM", "WITH")
        self.brackets = [_Bracket()]

    def _note(self, at: int) -> None:
        key, before, bracket = self._key(at), self._key(at - 1), self.brackets[-1]
        if key == ";" or (
            key in _OPENS_BODY and self._key(at + 1) in _BODY_STATEMENTS and self._key(at + 2) not in _NAME_FOLLOWERS
        ):
            self._begin_statement(at + 1)
        elif key in _BEGINS and len(self.brackets) == 1 and before not in (".", "OR"):
            # T-SQL needs no semicolon before these.
            if self.in_query and self._key(at + 1) not in (",", "=", "FROM"):
                self._begin_statement(at)
        elif key in ("(", "[", "{"):
            files = key == "[" and before == "(" and bool(_NAMING_CALL.fullmatch(bracket.opener))
            values = key != "(" or before == "IN" or bracket.clause == "VALUES" or bracket.lists_values
            self.brackets.append(_Bracket(before, lists_files=files, lists_values=values))
        elif key in (")", "]", "}") and len(self.brackets) > 1:
            self.brackets.pop()
        elif key in _CLAUSES:
            bracket.clause, bracket.lists_values = key, False
            self.in_query |= key in _QUERY_WORDS and self.head not in ("GRANT", "REVOKE")
        elif key == "FROM" and before != "DISTINCT":
            # FROM also stands inside TRIM, SUBSTRING and EXTRACT, where no query has begun.
            starts = at == 0 or before == ";" or (before == "(" and bracket.opener in ("AS", "FROM", "JOIN"))
            if (self.in_query and bracket.clause) or starts or (before == "AS" and self.defines_table):
                bracket.clause, self.in_query = key, True
        elif key == "IDENTIFIED":
            self.identifies = not self.in_query

    def _redacted(self, at: int) -> str:
        kind, text = self.tokens[at].kind, self.tokens[at].text
        if kind is Kind.STRING and holds_code(self.tokens, self.start, at, self.dialect):
            return self._code(text)
        if kind is Kind.STRING:
            return _location(text) if self._names_data(at) else _BLANK
        if kind is Kind.DOUBTFUL:
            return REMOVED
        if kind is Kind.NUMBER and text[:2].lower() == "0x":
            return "0x00"
        # A number of one or two digits is a flag, as in `authorized = 1`.
        if kind is Kind.NUMBER and len(text) > 2 and self._key(at - 1) == "=" and _is_secret(self._key(at - 2)):
            return "0"
        if kind is Kind.QUOTED:
            if text[0] == '"' and self.dialect.double_quote is DoubleQuote.EITHER and not self._is_name(at):
                return f'"{UNKNOWN_NAME}"'
            if self._is_secret_argument(at):
                return text[0] + UNKNOWN_NAME + text[-1]
            if "://" in text:
                return text[0] + clean_location(text[1:-1]) + text[-1]
        return text

    def _code(self, literal: str) -> str:
        if self.depth >= _DEEPEST_CODE:
            return _BLANK
        tokens = _trusted_tokens(unquoted(literal, self.dialect), self.dialect)
        return requoted(_Redaction(tokens, self.dialect, self.depth + 1).text(), literal)

    def _is_secret_argument(self, at: int) -> bool:
        before = self._key(at - 1)
        named = before in ("=>", ":=") or (before == "=" and _NAMING_CALL.fullmatch(self.brackets[-1].opener))
        return bool(named and _is_secret(self._key(at - 2)))

    def _names_data(self, at: int) -> bool:
        before, bracket = self._key(at - 1), self.brackets[-1]
        if bracket.lists_files or (before == "(" and _NAMING_CALL.fullmatch(bracket.opener)):
            return self._key(at + 1) in (")", ",", "]")
        lists_files = before == "," and self.dialect.name in ("duckdb", "snowflake", "")
        moved = self.head in _MOVES and len(self.brackets) == 1 and before in ("FROM", "TO", "INTO")
        if moved or (bracket.clause == "FROM" and (before in ("FROM", "JOIN") or lists_files)):
            return self._key(at - 2) != "DISTINCT"
        if before in _BEFORE_FILE:
            return self._key(at - 2) in ("DATA", "LOCAL", "INTO", "OVERWRITE", "(")
        if "SP_RENAME" in (before, self._key(at - 3)):
            return True
        setting = self._key(at - 2) if before == "=" else before
        return setting in _LOCATIONS and self.head in ("CREATE", "ALTER", "EXPORT") and not self.in_query

    def _is_name(self, at: int) -> bool:
        """Whether double-quoted text is an identifier, where the dialect does not settle it."""
        before, after, bracket = self._key(at - 1), self._key(at + 1), self.brackets[-1]
        if "." in (before, after):
            return True
        if before == "FROM":
            return bracket.clause in ("FROM", "DELETE") and self._key(at - 2) != "DISTINCT"
        if self.quotes_names or (before in _BEFORE_NAME and (before != "AS" or self.in_query)):
            return True
        if self.has_backticks or bracket.lists_values or not _NAME_LIKE.fullmatch(self.tokens[at].text):
            return False
        if not (self.in_query or self.defines_table) or after == "||":
            return False
        in_list = bool(bracket.clause) or not self.in_query or self.brackets[0].clause == "INSERT"
        if before in ("(", ","):
            return in_list or (before, after) == ("(", ")")
        return before in _BEFORE_COLUMN and self._key(at - 3) != "BETWEEN"

    def _secret_end(self, at: int) -> int:
        """Where the unquoted or double-quoted secret that starts here ends; `at` if none starts here."""
        login = not self.in_query and _LOGIN.search("\t".join(map(self._key, range(at - 3, at + 2))))
        if self.in_query or not (login or self._follows_secret_name(at)):
            return at
        if self.tokens[at].kind is Kind.STRING or self._key(at) in {";", "(", ")", ",", "@", "TO", *_ASSIGNS}:
            return at
        # In a routine's own statements a bare word is a variable or a column, and lineage needs it.
        if self.depth and self.tokens[at].kind is Kind.WORD and not (login or self.head in _MAY_HOLD_PASSWORDS):
            return at
        is_call = "(" in (self._key(at + 1), self._key(at + 3) if self._key(at + 1) == "." else "")
        is_computed = (is_call and self.tokens[at].kind is Kind.WORD) or self._key(at) in ("CASE", "NEXT", "NULL")
        # A variable such as @RowKey has a secret-looking name, and what is computed for it is no password.
        if is_computed and self.dialect.name == "tsql" and "@" in map(self._key, range(at - 8, at)):
            return at
        end = at + 1
        stops = (";",) if len(self.brackets) == 1 else (";", ",", ")")
        while end < len(self.tokens) and self._key(end) not in stops:
            # A login or a session setting runs to the end of its line; any other value to the next space.
            if "\n" in self.spaces[end] or (self.spaces[end] and self.head != "SET" and not login):
                break
            end += 1
        return end

    def _follows_secret_name(self, at: int) -> bool:
        before = self._key(at - 1)
        if self.identifies and before in ("BY", "REPLACE", "AS", "VALUES"):
            return self._key(at) != "PASSWORD"
        if before in _ASSIGNS or (before == "TO" and self.head == "SET"):
            if self.head in ("SET", "DECLARE"):
                start = at - 1
                while start > max(0, at - 40) and self._key(start) not in ("SET", "DECLARE"):
                    start -= 1
                return any(_is_secret(token.text) for token in self.tokens[start : at - 1])
            return at > 1 and _is_secret(self.tokens[at - 2].text)
        if self.defines_table or not _is_secret(before):
            return False
        if self.head in _MOVES:
            return self.tokens[at].kind is Kind.QUOTED
        return self.about_account or before == "PASSWORD"


def _location(literal: str) -> str:
    quote = literal[0]
    body = clean_location(literal[1:-1]) if quote in "'\"" else ""
    return _BLANK if re.search(r"['\r\n]|\\$", body) or quote in body else f"'{body}'"
