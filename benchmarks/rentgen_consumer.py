"""Run by Data.Rentgen's Python: stores a file of events as its Kafka consumer would, and prints the cost as JSON."""

import asyncio
import json
import logging
import sys
import time
from pathlib import Path

from data_rentgen.consumer.extractors import BatchExtractor
from data_rentgen.consumer.saver import DatabaseSaver
from data_rentgen.db.factory import create_session_factory
from data_rentgen.db.settings import DatabaseApplicationSettings
from data_rentgen.openlineage.run_event import OpenLineageRunEvent
from pydantic import TypeAdapter
from sqlalchemy import text

_BYTES_PER_BATCH = 2**20
"""The consumer's default for one fetch from a partition."""
_HELD = """SELECT pg_database_size(current_database()),
    (SELECT count(*) FROM operation), (SELECT count(*) FROM column_lineage)"""


async def main(first: str, repeats: str) -> None:
    adapter = TypeAdapter(OpenLineageRunEvent)
    sessions = create_session_factory(DatabaseApplicationSettings().database)

    async def consume(path: str) -> tuple[int, ...]:
        with Path(path).open("rb") as file:
            while lines := file.readlines(_BYTES_PER_BATCH):
                extractor = BatchExtractor()
                extractor.add_events([adapter.validate_json(line) for line in lines])
                async with sessions() as session:
                    await DatabaseSaver(session, logging.getLogger()).save(extractor.result)
        async with sessions() as session:
            return tuple((await session.execute(text(_HELD))).one())

    before = await consume(first)
    started = time.process_time()
    size, tasks, lineages = (new - old for new, old in zip(await consume(repeats), before, strict=True))
    print(json.dumps({"seconds": time.process_time() - started, "MB": size / 1e6, "tasks": min(tasks, lineages)}))


asyncio.run(main(*sys.argv[1:]))
