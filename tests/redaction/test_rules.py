"""What the redactor takes, and what it leaves."""

import pytest
from hypothesis import given
from hypothesis import settings as tuned
from hypothesis import strategies as st

from kg.redaction.locations import clean_location, clean_name, clean_url
from kg.redaction.text import clean_message, clean_text, settings
from kg.sql.redact import redact_sql
from tests.redaction.planted import NAMES, ORDINARY_COMMANDS, ORDINARY_NAMES, SECRETS

CLEANERS = [clean_name, clean_url, clean_location, clean_message, clean_text]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_loses_its_secret_and_keeps_its_database(name):
    assert clean_name(name) == NAMES[name]
    assert "HUSH" not in clean_url(name) + clean_location(name)


@pytest.mark.parametrize("secret", SECRETS)
def test_text_and_parameters_lose_their_secrets(secret):
    assert "HUSH" not in clean_message(f"ran {secret} twice") + clean_text(secret)
    assert list(settings("step", secret)) == [{"name": "step", "secret": True}]


@pytest.mark.parametrize("name", ORDINARY_NAMES)
def test_a_name_without_a_secret_is_unchanged(name):
    assert clean_name(name) == name


@pytest.mark.parametrize("text", ORDINARY_COMMANDS)
def test_ordinary_commands_and_prose_are_unchanged(text):
    assert (clean_text(text), list(settings("step", text))) == (text, [{"name": "step", "value": text}])


@pytest.mark.parametrize("name", ["author", "primary_key", "sortKey", "token_count", "max_tokens", "basalt", "bypass"])
def test_an_ordinary_parameter_keeps_its_value(name):
    assert list(settings(name, "x")) == [{"name": name, "value": "x"}]


@pytest.mark.parametrize("name", ["jwt", "auth", "pw", "dsn", "dbpass", "hashsalt", "s3.secret.key", "apiKey"])
def test_sql_and_parameters_agree_on_secret_names(name):
    assert redact_sql(f"SET {name} = HUSH;") == f"SET {name} = '';"
    assert list(settings(name, "x")) == [{"name": name, "secret": True}]


@pytest.mark.parametrize("name", ["mypass", "passw", "hive.keytab", "keyid", "saltvalue"])
def test_the_stem_of_a_secret_word_is_enough_in_sql(name):
    assert redact_sql(f"SET {name} = HUSH;") == f"SET {name} = '';"


@pytest.mark.parametrize(
    "login",
    [
        "CONNECT app/HUSH@orcl",
        "SET ECHO OFF\nconn app/HUSH",
        "CONNECT TO d USER app USING HUSH",
        ".LOGON h/app, HUSH",
        "\\connect postgres://app:HUSH@h/db",
        "\\c postgres://app:HUSH@h/db",
    ],
)
def test_a_script_loses_its_login_and_keeps_its_statements(login):
    query = "SELECT a,\nconn b FROM t\nCONNECT BY a = b;"
    redacted = redact_sql(f"{login};\n{query}")
    assert "HUSH" not in redacted
    assert redacted.endswith(query)


def test_a_message_keeps_what_only_may_be_secret():
    text = "wrong key: customer_id, see https://tickets.example/show?id=5"
    assert clean_message(text) == text


PIECES = [*"@:/?&;,= '\"{}#", "://", "jdbc:", "https", "password", "host=", "key", "a", "1", "mysql ", "-p", "tcp("]


@tuned(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES + SECRETS), max_size=12).map("".join))
def test_cleaning_twice_changes_nothing(text):
    for clean in CLEANERS:
        assert clean(clean(text)) == clean(text)
