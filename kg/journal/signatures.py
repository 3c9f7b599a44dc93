"""Who made each write, and what a decision was about. It is an entry of the write's commits, so the chain covers it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from kg.journal.log import Log, dump
from kg.model.actors import Actor

_LISTED = 20


class Signature(NamedTuple):
    actor: Actor
    action: str
    about: tuple[str, ...]
    """The first ids that a decision named."""
    every_run: bool


def sign(
    log: Log, write: str, actor: Actor, action: str, about: Sequence[str] = (), *, every_run: bool = False
) -> None:
    """Each later commit with the id `write` carries this."""
    log.signatures[write] = dump({**vars(actor), "action": action, "about": list(about[:_LISTED]), "all": every_run})


def signatures(log: Log) -> dict[str, Signature]:
    """By the write's id. Only a commit's clock warning and its tables come between a signature and its end."""
    query = """SELECT name, plain(name, content), min(entries.seq) FROM commits
        JOIN entries ON entries.seq IN (commits.seq - 2, commits.seq - 3) WHERE action = 'signature' GROUP BY name"""
    found = ((write, json.loads(content)) for write, content, _ in log.db.execute(query))
    return {
        write: Signature(
            Actor(said["name"], said["authenticated_by"]), said["action"], tuple(said["about"]), said.get("all", False)
        )
        for write, said in found
    }
