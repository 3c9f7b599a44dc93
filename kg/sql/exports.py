"""UNLOAD, EXPORT DATA and INTO OUTFILE: writes to a place outside the database. COPY is in `definitions.py`."""

from kg.sql import extents
from kg.sql.code_strings import code_in, unquoted
from kg.sql.lexer import Kind
from kg.sql.relations import UnsupportedError
from kg.sql.running import Step
from kg.sql.splitting import Piece
from kg.sql.variables import rows_of


def run_export(piece: Piece, step: Step) -> bool:
    """Carries out an export, and says whether this was one."""
    dialect = step.session.dialect
    if piece.key(0) == "UNLOAD":
        inner, end = piece.bracket(1)
        query, at = code_in(piece.words, dialect) if len(inner.words) == 1 else inner.text(), end + 1
    elif piece.keys[:2] == ["EXPORT", "DATA"]:
        query, at = piece.text(piece.find(("AS",)) + 1), piece.keys.index("URI") + 2 if "URI" in piece.keys else 0
    elif piece.key(at := piece.find(("INTO",)) + 1) in ("OUTFILE", "DUMPFILE"):
        query, at = f"{piece.text(0, at - 1)} {piece.text(piece.find(('FROM',), at))}", at + 1
    else:
        return False
    if not query:
        raise UnsupportedError("rows are exported by a query that is not seen")
    is_named = at < len(piece.words) and piece.words[at].kind is Kind.STRING and piece.key(at + 1) not in ("||", "+")
    location = unquoted(piece.words[at].text, dialect) if is_named else ""
    # These write files under a prefix, which may keep others that it had.
    step.definitions.export(location or None, rows_of(query, step), extents.UNKNOWN)
    return True
