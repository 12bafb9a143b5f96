"""Find and run the programs that packages are downloaded with."""

import os
import shutil
import subprocess
from pathlib import Path

from kbstore.errors import FetchError

_TIME_LIMIT = 900


def find_program(name: str) -> Path | None:
    # Given a bare name, `which` on Windows would try the current folder first, and that may be a stranger's.
    suffixes = [*os.getenv("PATHEXT", "").lower().split(";"), ""]
    paths = (Path(place, f"{name}{suffix}") for place in os.get_exec_path() for suffix in suffixes)
    return next((path for path in paths if path.is_absolute() and shutil.which(path)), None)


def run_program(command: list[str], folder: Path | None = None, **variables: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        raise FetchError(f"the package index took over {_TIME_LIMIT // 60} minutes", "timeout") from None
