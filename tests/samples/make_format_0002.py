"""Writes format-0002.db.xz. It must be run by the release that wrote format 0002, from /tmp/sample, with `tests` on the
path. The tests import its sources.
"""

import lzma
import os
import subprocess
from pathlib import Path

import pytest
from helpers import Answer, Site, filler, killed_at, page, write_tree
from indexes import Index

from kbstore import KnowledgeBase

FOLDER, SITE = "/tmp/sample", "http://127.0.0.1:8250"
# That release masks these wrongly.
ORDINARY = ["password: String!", "secret: Uint8Array", "secret: process.env.JWT_SECRET!"]
GUIDE = "# Types\n\n```\n" + "\n".join(ORDINARY) + "\n```\n"
# It lets this through in a question.
TOKEN = "ghp_" + "k3Vb9QzR7mWx2LcN5tYh8JdF4sGa6PeU1oKi"
IDENTITY = {"NAME": "Wren", "EMAIL": "wren@wren.invalid", "DATE": "2026-01-01T00:00:00Z"}
LIST = f"""
[[source]]
name = "listed-site"
crawl = "{SITE}/listed/"

[[source]]
name = "listed-folder"
snapshot = "./listed"

[[source]]
name = "listed-package"
snapshot = "pypi:tool==1.0"
"""


def routes(limit="forty"):
    """Short pages from one template, so that restoring them all looks as much like a bad day as it can."""
    pages = {}
    for part in ("docs", "listed"):
        names = [f"type{n}" for n in range(8)]
        pages[f"/{part}/"] = page("Manual", f"A depot overflows at {limit} parcels. {filler(part)}", names)
        pages |= {
            f"/{part}/{name}": page(f"The {part} {name}") + "<pre>" + "\n".join(ORDINARY) + "</pre>" for name in names
        }
    return {path: Answer(text, headers={"ETag": f'"{len(text)}"'}) for path, text in pages.items()}


def write_sources(index, site):
    for name in ("lib", "repo", "listed"):
        write_tree(name, {"types.md": f"{GUIDE}\nIn {name}.\n", "depot.py": "def hold_parcel():\n    pass\n"})
    # The same commit wherever it is made.
    fixed = {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in IDENTITY.items()}
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"} | fixed
    for command in ("init -q", "add .", "commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd="repo", env=environment, check=True)
    index.add_wheel("tool", "1.0", {"tool/types.md": f"{GUIDE}\nIn a package.\n"})
    Path("kbstore.toml").write_text(LIST.replace(SITE, site.url("")))


if __name__ == "__main__":
    site = Site(routes("nine"), port=8250)
    write_sources(Index(site, pytest.MonkeyPatch()), site)
    with KnowledgeBase("kb.db") as kb:
        kb.crawl(f"{SITE}/docs/", name="docs")
        site.routes |= routes()
        kb.refresh("docs")
        kb.digest(f"{SITE}/docs/", "depot overflows", name="docs")
        kb.digest(f"{SITE}/docs/", f"why is {TOKEN} refused", also=[f"{TOKEN} is invalid"], name="docs", max_pages=1)
        kb.snapshot("lib")
        kb.snapshot(f"file://{FOLDER}/repo")
        kb.snapshot("pypi:tool==1.0")
        kb.add_text("Parcels leave at noon.", "hours.md")
        assert kb.sync()["ok"]
        # A refresh that is killed with a change staged.
        site.routes["/news/"] = page("News", f"The first post. {filler(1)}")
        kb.crawl(f"{SITE}/news/", name="news")
        site.routes["/news/"] = page("News", f"The staged post. {filler(1)}")
        killed_at("UPDATE crawl_pages SET url_id", "refresh", "news")
        assert kb.check()["ok"]
    site.stop()
    Path("format-0002.db.xz").write_bytes(lzma.compress(Path("kb.db").read_bytes()))
