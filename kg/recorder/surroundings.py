"""What the recorder can see for itself: the code, the installed packages, and the machine."""

import locale
import os
import platform
import sys
import sysconfig
import time
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType

from kg.recorder.data import digest_path

_OWN = Path(__file__).resolve().parent.parent


def code_digests(caller: Path | None, named: Iterable[Path]) -> dict[str, str]:
    """Of the calling file if there is one, every loaded module that no package accounts for, and the named files.

    They go by paths from the caller's folder, so that a checkout elsewhere has the same digests.
    """
    base = caller.parent if caller else Path.cwd()
    files = {*_local_modules(), *named, *filter(None, [caller])}
    return {relative_name(file, base): digest_path(file) for file in files if file.exists()}


def _local_modules() -> Iterable[Path]:
    installed = [_OWN, *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "scripts"))]
    inside = tuple(f"{folder}{os.sep}" for folder in installed)
    # A thousand modules may be loaded, from far fewer folders.
    real_folder = cache(Path.resolve)
    for module in list(sys.modules.values()):
        # Asking a lazy module for an attribute would load it.
        file = object.__getattribute__(module, "__dict__").get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and "site-packages" not in file and "dist-packages" not in file:
            given = Path(file)
            path = given.resolve() if given.is_symlink() else real_folder(given.parent) / given.name
            if not str(path).startswith(inside):
                yield path


def relative_name(file: Path, base: Path) -> str:
    return Path(os.path.relpath(file, base) if file.anchor == base.anchor else file).as_posix()


def packages(folders: list[str] | None = None) -> dict[str, str]:
    """Those in these folders, else those that this process can import."""
    found: dict[str, str] = {}
    for distribution in metadata.distributions(path=folders or sys.path):
        about = distribution.metadata
        if about and "Name" in about and "Version" in about:
            # The first on the path is the one that is imported.
            found.setdefault(about["Name"].lower(), about["Version"])
    return found


def machine() -> dict[str, str]:
    return {
        "engine": f"{platform.python_implementation()} {platform.python_version()}",
        "environment": platform.platform(),
        "clock": f"system clock, time zone {time.tzname[0]}",
        "locale": f"{locale.setlocale(locale.LC_ALL)}, text in {locale.getpreferredencoding(False).upper()}",
    }
