"""The one list of the names under which secrets are passed."""

import re

CREDENTIAL = (
    r"pass(?:w(?:or)?d|phrase|code)|(?:db|pg|ssh|key|store|user|admin|root)pass|pwd|secret|token|credentials?|signature"
    r"|(?:api|access|private|account|license|signing|encryption|client|ssh|auth|master|secret)[\W_]?key|jwt(?![a-z])"
)
# These words also name ordinary things, such as a column, a partition or an ODBC data source.
_HINT = (
    r"bearer|cookie|authoriz|conn(?:ection)?[\W_]?str|(?<!ba)salt(?![a-z])"
    r"|(?<![a-z])(?:pass|pw|keys?|auth|pepper|sig|sas|dsn|pat|pin|otp|creds?|webhook)(?![a-z])"
)
SECRET_WORD = f"{CREDENTIAL}|{_HINT}"
ORDINARY = re.compile(
    r"(?<![a-z])(?:(?:primary|foreign|unique|surrogate|sort|partition|join)[\W_]?keys?|token[\W_]?(?:count|limit)"
    r"|(?:max|min|num)[\W_]?tokens)(?![a-z])",
    re.IGNORECASE,
)
"""Phrases that have a secret word in them, and name no secret."""
_SECRET_WORD = re.compile(SECRET_WORD, re.IGNORECASE)
_SECRET_STEM = re.compile(rf"{SECRET_WORD}|pass(?:w|\b)|salt|(?<![a-z])key", re.IGNORECASE)
_ENDS_IN_CREDENTIAL = re.compile(rf"(?:{CREDENTIAL})\Z", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def is_secret_name(name: str, *, in_sql: bool = False) -> bool:
    """Whether a value of this name may be a secret. Lineage needs no value of SQL, so there a stem is enough."""
    return bool((_SECRET_STEM if in_sql else _SECRET_WORD).search(_CAMEL_HUMP.sub("_", name)))


def is_credential_name(name: str) -> bool:
    """Whether a value of this name is surely a secret: `db_password` is, and `key` or `password_file` is not."""
    return bool(_ENDS_IN_CREDENTIAL.search(name))
