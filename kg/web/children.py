"""Starts the server's own child processes."""

import asyncio
import sys
from contextlib import suppress


async def start(module: str, *arguments: str) -> asyncio.subprocess.Process:
    """A child ends when its standard input does, so none outlives a server that was killed."""
    # -P keeps the working folder off the import path.
    command = (sys.executable, "-P", "-m", module, *arguments)
    pipe = asyncio.subprocess.PIPE
    # In a group of its own, Ctrl-C reaches only the server, which then ends its children in order. Not in a session
    # of its own: Linux shares the processor equally among sessions, and a child's low priority would count for nothing.
    return await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, process_group=0)


async def kill(child: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.communicate()
