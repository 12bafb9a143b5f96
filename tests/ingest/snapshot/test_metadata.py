import json
from pathlib import Path

import pytest
from indexes import tarred, zipped

from kbstore.ingest.snapshot.metadata import documentation_site, summary
from kbstore.store import catalog
from kbstore.store.database import Database


def described(kb, file_name, data):
    Path(file_name).write_bytes(data)
    kb.snapshot(file_name)
    with Database(Path("kb.db")).read() as connection:
        [(_, version)] = catalog.all_versions(connection)
        return documentation_site(connection, version), summary(connection, version)


@pytest.mark.parametrize(
    ("headers", "site"),
    [
        ("Project-URL: Documentation, https://a.test/en/3.0.x/", ("https://a.test/en/3.0.x/", True)),
        ("Project-URL: docs, https://a.test/v3.1/", ("https://a.test/v3.1/", False)),
        (
            "Project-URL: Docs: Changelog, https://a.test/changes\nProject-URL: Docs: RTD, https://a.test/en/stable/",
            ("https://a.test/en/stable/", False),
        ),
        (
            "Project-URL: Documentation, https://github.com/ann/tool#readme\nHome-page: https://tool.test",
            ("https://tool.test/", False),
        ),
        (
            "Home-page: https://company.test/\nProject-URL: Homepage, https://index.test/project/tool/\n"
            "Project-URL: Docs, https://a.test/tool/badge/?version=latest\nProject-URL: Manual, file:///manual",
            None,
        ),
    ],
)
def test_a_wheels_manual(kb, headers, site):
    data = zipped({"tool-3.0.2.dist-info/METADATA": f"Name: tool\nSummary: Does work.\n{headers}\n\n# Tool\n"})
    assert described(kb, "tool-3.0.2-py3-none-any.whl", data) == (site, "Does work.")


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (
            {"homepage": "https://a.test/v2.1/", "description": "Pads\ntext."},
            (("https://a.test/v2.1/", True), "Pads text."),
        ),
        ({"homepage": ["https://a.test/"], "description": 3}, (None, "")),
        ([], (None, "")),
    ],
)
def test_an_npm_packages_manual(kb, manifest, expected):
    assert described(kb, "pad-2.1.4.tgz", tarred({"package/package.json": json.dumps(manifest)})) == expected
