"""Where the default file and list are, so that commands work from any subfolder of a project."""

import os
from pathlib import Path

DATABASE_FILE = "kb.db"
LIST_FILE = "kbstore.toml"


def project_folder() -> Path:
    """This folder if it has a kb.db; else the nearest one with a list, here or above; else this one."""
    if os.path.exists(DATABASE_FILE) or os.path.isfile(LIST_FILE):
        return Path()
    return next((folder for folder in Path.cwd().parents if os.path.isfile(folder / LIST_FILE)), Path())


def default_database() -> Path:
    return project_folder() / DATABASE_FILE


def default_list() -> Path:
    return project_folder() / LIST_FILE
