"""Question sets that people wrote and labelled. They are not part of the project: a benchmark is given their folder.

For each set the folder holds NAME.jsonl, with `query`, `paths` and perhaps `root`, and NAME.tar.xz with `corpus/`.
"""

import json
import math
import shutil

from common import KBSTORE, LAST_RELEASE, WORK, last_release, timed


def people_questions(folder):
    """As the project's own, with the set's name as `kind`, and as `site` the corpus or its `root`."""
    asked = []
    for file in sorted(folder.glob("*.jsonl")):
        if not (WORK / "people" / file.stem).exists():
            shutil.unpack_archive(file.with_suffix(".tar.xz"), WORK / "people" / file.stem)
        for row in map(json.loads, file.read_text().splitlines()):
            root = row.get("root", "")
            paths = [path.removeprefix(f"{root}/") for path in row["paths"]]
            asked.append(row | {"kind": file.stem, "site": f"{file.stem}/corpus/{root}".rstrip("/"), "paths": paths})
    return asked


def people_database(site, *, is_old=False):
    name = site.replace("/corpus", "").replace("/", "-")
    path = WORK / "db" / (f"{name}-{LAST_RELEASE}.db" if is_old else f"{name}.db")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        program = [*last_release(), "-m", "kbstore"] if is_old else KBSTORE
        timed(*program, "snapshot", WORK / "people" / site, "--db", path)
    return path


def ndcg(question, locations):
    """Over the first ten distinct files."""
    files = list(dict.fromkeys(locations))[:10]
    gain = sum(1 / math.log2(at + 2) for at, file in enumerate(files) if file in question["paths"])
    return gain / sum(1 / math.log2(at + 2) for at in range(min(10, len(question["paths"]))))
