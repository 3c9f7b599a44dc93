"""Finds the code and the packages that a command may use, before it runs."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kg.errors import InputError
from kg.recorder.dbt import DbtProject
from kg.recorder.surroundings import packages

_SUFFIXES = {".py", ".sql", ".sh", ".bash", ".r", ".scala", ".java", ".js", ".ts", ".rb", ".pl", ".awk", ".jar"}
_SUFFIXES |= {".yml", ".yaml", ".toml", ".cfg", ".ini", ".conf", ".properties", ".lock", ".jinja", ".j2", ".mk"}
_NAMES = re.compile(r"Makefile|Dockerfile|requirements.*\.txt|package(-lock)?\.json")
_NO_CODE = {"__pycache__", "node_modules", "site-packages"}
_WORD = re.compile(r"[\w./~+-]+")
_PYTHON = re.compile(r"(python|pypy)[\d.]*(\.exe)?")
_ASK = (
    "import json, platform, sys;"
    "print(json.dumps([platform.python_implementation() + ' ' + platform.python_version(), sys.path]))"
)
_MAX_FILES, _SCRIPT_BYTES = 20_000, 2**16


class Code:
    """All that may be code in the working folder or in `named`, and what the command's own words name."""

    def __init__(self, command: Sequence[str], named: Sequence[Path], data: Collection[Path]) -> None:
        self._data = set(data)
        self.files: set[Path] = set()
        self.projects: list[DbtProject] = []
        self.pythons: dict[str, list[Path]] = {}
        """The folders of installed packages, by the version of each Python that the command may start."""
        self.installed: set[Path] = set()
        """Those folders, and the standard library's."""
        words = [part for word in command for part in (word, *_WORD.findall(word))]
        self.mentioned = {Path(word).resolve() for word in words if os.path.lexists(word)}
        """The files and folders that the command's words name."""
        self.programs = {Path(found).absolute() for found in map(shutil.which, dict.fromkeys(words)) if found}
        for path in (path for path in named if not path.exists()):
            raise InputError("no such file or folder of code", str(path))
        for folder in (path for path in named if path.is_dir()):
            self._walk(folder, everything=folder != Path.cwd())
        for folder in [] if named else [Path.cwd()]:
            self._walk(folder)
        for folder in {*self.mentioned, Path(os.environ.get("DBT_PROJECT_DIR", ".")).resolve()}:
            if DbtProject.is_in(folder) and folder not in (project.folder for project in self.projects):
                self._walk(folder)
        self.files |= {path for path in named if path.is_file()}
        scripts = {path for path in self.mentioned if _is_code(path) or path in map(Path.resolve, self.programs)}
        self.files |= {path for path in scripts if path.is_file()} | {Path(shutil.which(command[0]) or "").resolve()}
        if self.projects:
            folders = (*self.mentioned, Path(os.environ.get("DBT_PROFILES_DIR", "~/.dbt")).expanduser().resolve())
            self.files |= {folder / "profiles.yml" for folder in folders if os.path.isfile(folder / "profiles.yml")}  # noqa: PTH113
        self.files -= self._data
        for script in (path for path in scripts if path.suffix in (".sh", ".bash", "", ".mk") and path.is_file()):
            words = _WORD.findall(_start(script))
            self.programs |= {Path(found).absolute() for found in map(shutil.which, dict.fromkeys(words)) if found}
        self.programs |= {folder / "bin" / "python" for folder in named if (folder / "pyvenv.cfg").exists()}
        for python in sorted(set(filter(None, map(_python_of, self.programs)))):
            self._ask(python)

    def _walk(self, top: Path, *, everything: bool = False) -> None:
        generated: set[Path] = set()
        whole = [top] if everything else []
        for parent, folders, names in os.walk(top):
            folder = Path(parent)
            if "pyvenv.cfg" in names or "conda-meta" in folders:
                folders.clear()
                continue
            if DbtProject.is_in(folder):
                self.projects.append(project := DbtProject(folder))
                generated |= project.generated
                whole += project.sources
            skipped = generated | self._data
            folders[:] = [n for n in folders if n[0] != "." and n not in _NO_CODE and folder / n not in skipped]
            takes_all = any(map(folder.is_relative_to, whole))
            files = (folder / name for name in names if name[0] != "." or name == ".dbtignore")
            found = (file for file in files if takes_all or _is_code(file) or file.name == ".dbtignore")
            self.files |= {file.resolve() for file in found if file.is_file()}
            if len(self.files) > _MAX_FILES:
                raise InputError(f"it has over {_MAX_FILES} files of code. Name the command's with --code.", str(top))

    def _ask(self, python: Path) -> None:
        """An interpreter that does not answer pins nothing. What the command reads of it then shows as unpinned."""
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            asked = [str(python), "-c", f"import sys; del sys.path[0]; {_ASK}"]
            answer = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
            version, search_path = json.loads(answer.stdout)
            folders = [Path(name).resolve() for name in search_path if name]
            sites = [folder for folder in folders if folder.name in ("site-packages", "dist-packages")]
            self.pythons[version] = list(dict.fromkeys([*self.pythons.get(version, ()), *sites]))
            self.installed |= {*sites, *(folder for folder in folders if (folder / "os.py").exists())}
            self.installed |= {python.parent.resolve(), python.parent.parent.resolve() / "pyvenv.cfg"}

    def packages(self) -> dict[str, str]:
        """Where two of the command's environments have a package, both versions are given."""
        found: dict[str, set[str]] = {}
        for folder in (folder for folders in self.pythons.values() for folder in folders):
            for name, version in packages([str(folder)]).items():
                found.setdefault(name, set()).add(version)
        return {name: ", ".join(sorted(versions)) for name, versions in found.items()}

    def words(self) -> Iterator[str]:
        """Those of the code, which are all the environment variables that it can name."""
        for file in self.files:
            if file.suffix not in (".csv", ".jar") and "\0" not in _start(file):
                yield from set(re.findall(r"\w+", file.read_text("utf-8", "replace")))


def _is_code(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES or bool(_NAMES.fullmatch(path.name))


def _start(file: Path) -> str:
    with suppress(OSError), file.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(_SCRIPT_BYTES)
    return ""


def _python_of(program: Path) -> Path | None:
    """The program if it is a Python, or the one that its first line names. A link is not followed out of its venv."""
    if _PYTHON.fullmatch(program.name):
        return program
    start = _start(program)
    # pip puts a long path on the second line, and has the shell start it.
    words = _WORD.findall(" ".join(start.split("\n")[: 2 if "'''exec'" in start else 1])) if start[:2] == "#!" else []
    found = next((shutil.which(word) for word in words if _PYTHON.fullmatch(Path(word).name)), None)
    return Path(found) if found else None
