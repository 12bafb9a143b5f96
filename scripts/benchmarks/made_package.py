"""A small Python package in two versions, whose functions have the names of the made site's pages."""

from common import WORK
from made_site import name_of

PACKAGE = "gadgets"
VERSIONS = ("1.0", "2.0")
_MODULES, _FUNCTIONS_IN_MODULE = 40, 20
_GERMAN = """# Anleitung

Eine Abfrage, die zu lange dauert, wird nach der eingestellten Frist abgebrochen. Die Frist gilt für alle Abfragen
einer Sitzung, und sie kann mit dem Parameter `timeout` geändert werden. Das ist auch während der Arbeit möglich.
"""


def _function(number, is_new):
    """The new version gives one function in ten another parameter, and renames one in fifty."""
    name = name_of(number) + "_now" * (is_new and number % 50 == 49)
    parameters = "value, timeout=None" + ", *, strict" * (is_new and number % 10 == 5)
    return f'def {name}({parameters}):\n    """Give the {name.replace("_", " ")} of a value."""\n    return value\n\n\n'


def made_package(version):
    """Write its folder, and give it."""
    root, is_new = WORK / "sites" / f"made-{PACKAGE}-{version}", version != VERSIONS[0]
    releases = reversed(VERSIONS[: 1 + is_new])
    files = {
        f"{PACKAGE}/__init__.py": "".join(f"from .part{each} import *\n" for each in range(_MODULES)),
        "CHANGELOG.md": "# Changelog\n" + "".join(f"\n## {each}\n\n- Release {each} is out.\n" for each in releases),
        "Anleitung.md": _GERMAN,
    }
    for module in range(_MODULES):
        numbers = range(module * _FUNCTIONS_IN_MODULE, (module + 1) * _FUNCTIONS_IN_MODULE)
        files[f"{PACKAGE}/part{module}.py"] = "".join(_function(each, is_new) for each in numbers)
    (root / PACKAGE).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        (root / path).write_text(text, "utf-8")
    return root
