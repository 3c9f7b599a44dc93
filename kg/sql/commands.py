"""Statements that are read from their words, because sqlglot has no tree for them or none is needed."""

import re
from contextlib import suppress

from sqlglot import exp
from sqlglot.errors import SqlglotError

from kg.sql import extents
from kg.sql.definitions import Definitions
from kg.sql.endings import renamed_schemas, unparsed_renames
from kg.sql.lexer import Kind, words
from kg.sql.names import Name
from kg.sql.relations import Relation, UnsupportedError, Wildcard
from kg.sql.results import SCHEMA_RENAMED
from kg.sql.session import Session
from kg.sql.splitting import Piece
from kg.sql.values import unresolved

_INERT = words(
    "BEGIN START COMMIT ROLLBACK END ABORT SAVEPOINT RELEASE GRANT REVOKE DENY COMMENT ANALYZE ANALYSE "
    "VACUUM OPTIMIZE SHOW DESCRIBE DESC LOCK UNLOCK PRINT PRAGMA INSTALL RESET UNSET CHECKPOINT REINDEX "
    "CLUSTER MSCK UNCACHE ASSERT DISCARD ATTACH DETACH NOTIFY SAVE"
)
_OTHER_OBJECTS = words(
    "INDEX SCHEMA DATABASE SEQUENCE ROLE USER LOGIN TYPE EXTENSION STAGE FORMAT SECRET SESSION WAREHOUSE "
    "POLICY STATISTICS FUNCTION PROCEDURE PROC MACRO TRIGGER TASK EVENT DOMAIN PRIVILEGES PACKAGE RULE AGGREGATE"
)
_TARGET = re.compile(
    r"(INSERT|MERGE|REPLACE|COPY|UPDATE|DELETE|BULK INSERT)( (INTO|OVERWRITE|TABLE|IGNORE|FROM|ONLY))*(?= )"
    r"|(CREATE|REFRESH|UNDROP|RESTORE|FLASHBACK)( \w+){0,4}? (TABLE|VIEW)( IF NOT EXISTS| CONCURRENTLY)?(?= )"
    r"|LOAD DATA( \S+){0,6}? INTO TABLE(?= )"
)
_CHANGED = re.compile(r"((ALTER|DROP)( \w+){0,2}? (TABLE|VIEW)|TRUNCATE( TABLE)?)( IF EXISTS)?( ONLY)?(?= )")
_TEMPORARY = frozenset({"TEMP", "TEMPORARY", "VOLATILE"})


def run_command(piece: Piece, definitions: Definitions) -> bool:
    """Carries out a statement that needs no parser, and says whether this was one."""
    keys, session = piece.keys, definitions.scope.session
    head = keys[0]
    if renames := list(unparsed_renames(piece, session.dialect)):
        for old, new in renames:
            definitions.rename(*(_table(name.text() if name else "", session) for name in (old, new)))
    elif "SP_RENAME" in keys[:5]:
        raise UnsupportedError("something is renamed that may not be a table")
    elif renamed_schemas(piece):
        raise UnsupportedError(SCHEMA_RENAMED)
    elif head == "PREPARE":
        raise UnsupportedError("dynamic SQL is run")
    elif keys[:2] == ["EXCHANGE", "TABLES"] and keys.count("AND") == 1:
        names = piece.text(2, keys.index("AND")), piece.text(keys.index("AND") + 1)
        definitions.swap(*(session.place(_table(name, session)) for name in names))
    elif head in ("SET", "RESET") and "PARTITIONOVERWRITEMODE" in (word.text.upper() for word in piece.words):
        session.dynamic_overwrite = None if head == "RESET" else keys[-1] != "STATIC" or session.guarded
    elif head == "SET" and "SEARCH_PATH" in keys[:3]:
        _search_path(piece, session)
    elif head == "USE":
        _use(piece, session)
    elif head == "EXPORT":
        raise UnsupportedError("rows are exported by a statement that is not followed")
    elif head == "REFRESH" and "VIEW" in keys[:3]:
        raise UnsupportedError("a view is refreshed from a query that is not seen")
    else:
        return _is_inert(keys)
    return True


def _is_inert(keys: list[str]) -> bool:
    if keys[0] in ("CREATE", "ALTER", "DROP"):
        kind = next((key for key in keys[1:12] if key in _OTHER_OBJECTS or key in ("TABLE", "VIEW")), None)
        if keys[0] == "ALTER" and kind in ("TABLE", "VIEW"):
            moves = {
                "RENAME",
                "SWAP",
                "ADD",
                "DROP",
                "SELECT",
                "SCHEMA",
                "SWITCH",
                "USING",
                "EXCHANGE",
                "APPEND",
                "ATTACH",
                "TRUNCATE",
                "CHANGE",
                "DELETE",
                "UPDATE",
            }
            return not moves & set(keys[4:] if keys[3:4] == ["."] else keys[3:]) or bool(
                {"CONSTRAINT", "SYSTEM_TIME"} & set(keys)
            )
        return "CLONE" not in keys and (kind in _OTHER_OBJECTS or "FUNCTION" in keys[:5])
    if keys[0] == "SET":
        return "SELECT" not in keys and "@" not in keys
    if keys[0] == "EXPLAIN":
        return "ANALYZE" not in keys[:3]
    return keys[0] in _INERT | {"REFRESH"} or (keys[0] == "LOAD" and len(keys) == 2) or keys[1:2] == ["STATISTICS"]


def note_failure(piece: Piece, cause: str, definitions: Definitions) -> bool:
    """Records a gap against the table that a failed statement's first words name, if they name one."""
    keys = piece.keys or [""]
    if at := _changed_at(keys):
        with suppress(SqlglotError, UnsupportedError):
            changed = _table(piece.text(at, _name_end(keys, at)), definitions.scope.session)
            definitions.writer.note(definitions.scope.session.place(changed), extents.UNKNOWN)
    opening = _TARGET.match(" ".join(key or "?" for key in keys[:12]))
    start = opening[0].count(" ") + 1 if opening else keys.index("INTO") + 1 if "INTO" in keys else None
    if start is None or (not opening and (keys[0] not in ("SELECT", "WITH") or piece.key(start) in ("@", ":"))):
        return False
    temporary = bool(_TEMPORARY & set(keys[: start + 1]))
    if not opening:
        start += sum(key in _TEMPORARY or key == "TABLE" for key in keys[start : start + 2])
    end = _name_end(keys, start)
    session, writer = definitions.scope.session, definitions.writer
    # In T-SQL the word after UPDATE or DELETE may be an alias.
    if keys[0] in ("UPDATE", "DELETE") and end == start + 1 and "FROM" in keys[end:]:
        return False
    try:
        name = _table(piece.text(start, end), session)
        place = definitions.new_place(name, temporary=temporary) if keys[0] == "CREATE" or temporary else None
        place = place or session.place(name)
    except (SqlglotError, UnsupportedError):
        return False
    unknown = Relation((Wildcard(unresolved(cause)),), unresolved(cause))
    if place.temporary and (keys[0] == "CREATE" or temporary):
        writer.create(place, unknown)
    else:
        # A refresh replaces a view's rows, but from the same query, so what fed the old rows may feed the new.
        refresh = keys[0] == "REFRESH" and "VIEW" in keys[:3]
        writer.add(place, unknown, extents.REPLACE._replace(certain=False) if refresh else extents.UNKNOWN)
    return not place.temporary


def _changed_at(keys: list[str]) -> int | None:
    """Where the table's name starts in an ALTER, DROP or TRUNCATE."""
    opening = _CHANGED.match(" ".join(key or "?" for key in keys[:12]))
    return opening[0].count(" ") + 1 if opening else None


def _name_end(keys: list[str], start: int) -> int:
    end = start + 1
    while end < len(keys) and (keys[end] in (".", "-", "#") or keys[end - 1] in (".", "-", "#", "@")):
        end += 1
    return end


def _table(text: str, session: Session) -> exp.Table:
    grammar = session.dialect.name or ("tsql" if text.startswith("#") else "mysql" if "`" in text else "")
    return exp.maybe_parse(text.strip(), into=exp.Table, dialect=grammar)


def _names(piece: Piece, start: int, session: Session) -> list[Name]:
    return [
        Name(token.text if token.kind is Kind.WORD else token.text[1:-1], token.kind is not Kind.WORD, case)
        for case in [session.dialect.tables]
        for token in piece.words[start:]
        if token.kind in (Kind.WORD, Kind.QUOTED, Kind.STRING)
    ]


def _search_path(piece: Piece, session: Session) -> None:
    names = _names(piece, piece.keys.index("SEARCH_PATH") + 2, session)
    known = all(name.text for name in names)
    session.search_path = [name for name in names if known and name.text != "$user"]
    session.schema = session.given(session.search_path[0].normalised) if session.search_path else None


def _use(piece: Piece, session: Session) -> None:
    kind = piece.keys[1]
    if kind in ("ROLE", "WAREHOUSE", "SECONDARY"):
        return
    names = _names(piece, 2 if kind in ("SCHEMA", "DATABASE", "CATALOG") else 1, session)
    given = [session.given(name.normalised) for name in names]
    if "(" in piece.keys or not given:
        session.database = session.schema = None
    elif len(given) > 1:
        session.database, session.schema = given[-2:]
    elif kind == "CATALOG" or (kind != "SCHEMA" and session.dialect.name in ("tsql", "snowflake")):
        session.database, session.schema = (
            given[0],
            session.schema if session.dialect.name == "tsql" else None,
        )
    else:
        session.schema = given[0]
