import json
from itertools import product
from pathlib import Path

import pytest
from indexes import tarred

from kbstore.ingest.snapshot.archives import archive_entries
from kbstore.ingest.snapshot.path_filter import PathFilter
from kbstore.ingest.snapshot.trees import Skipped

SOURCE = "export function padStart(text: string): string {\n  return text.trim()\n}\n"
ESM = SOURCE.replace(": string", "")
CJS = f'"use strict";\nObject.defineProperty(exports, "__esModule", {{ value: true }});\n{ESM.removeprefix("export ")}'
MANY = "".join(f"function make{''.join(end)}(text) {{\n  return text\n}}\n" for end in product("abcdefg", repeat=3))
TYPES = "export declare function padStart(text: string): string\n"


def skipped(files, include=(), exclude=(), **manifest):
    Path("pad.tgz").write_bytes(tarred(files | {"package.json": json.dumps(manifest)}))
    entries = archive_entries(Path("pad.tgz"), "pad.tgz", PathFilter(include, exclude))
    return dict(each for each in entries if isinstance(each, Skipped))


def test_the_source_stays_and_what_was_built_from_it_goes():
    files = {"src/pad.ts": SOURCE, "src/many.ts": MANY, "dist/pad.d.ts": TYPES, "dist/pad.d.cts": TYPES}
    files |= {"dist/esm/pad.js": ESM, "dist/cjs/pad.js": CJS, "dist/all.js": ESM + MANY, "dist/pad.d.ts.map": "{}"}
    assert skipped(files | {"locale/de.po": "a", "third_party/dom.js": "a"}) == {
        "dist/esm/pad.js": "repeated build",
        "dist/cjs/pad.js": "repeated build",
        "dist/all.js": "bundle",
        "dist/pad.d.cts": "repeated type declarations",
        "dist/pad.d.ts.map": "source map",
        "locale/de.po": "translations",
        "third_party/dom.js": "third-party script",
    }


def test_without_a_source_the_es_module_stays():
    files = {"src/pad.ts": SOURCE, "dist/pad.mjs": ESM, "dist/pad.cjs": CJS, "dist/pad.umd.js": CJS}
    assert skipped(files, exclude=["src/"]).keys() == {"dist/pad.cjs", "dist/pad.umd.js"}


@pytest.mark.parametrize(
    "files",
    [
        {"dist/pad.umd.js": MANY},
        {"dist/pad.min.js": MANY},
        {"src/pad.ts": MANY, "dist/pad.js": MANY + ESM},
        {"src/pad.ts": MANY, "dist/table.js": f"export default {list(range(3000))}"},
        {"pad.mjs": "import pad from './pad.js'\nexport const add = pad.add\n", "pad.js": "exports.add = (a) => a + 1"},
        {"lib/pad.js": ESM, "pad.js": "module.exports = require('./lib/pad')\n"},
        {"lib/node/pad.js": ESM, "lib/browser/pad.js": ESM.replace("trim()", "at(0)")},
        {"pad.d.ts": TYPES, "pad.d.cts": f"{TYPES}export = padStart\n"},
    ],
)
def test_the_only_copy_stays(files):
    assert skipped(files, main="./dist/pad.min.js") == {}


def test_the_declarations_that_are_pointed_to_stay_with_their_imports():
    files = {
        "index.d.ts": "export * from './pad.js'\nexport * from './vendor/dom'\n",
        "index.d.mts": "export * from './pad.mjs'\nexport * from './vendor/dom'\n",
        **dict.fromkeys(("pad.d.ts", "pad.d.mts", "vendor/dom/index.d.ts", "vendor/other.d.ts"), TYPES),
    }
    assert skipped(files, types="./index.d.mts").keys() == {"vendor/other.d.ts"}


def test_what_include_names_stays_unless_it_is_secret():
    files = {"dist/pad.mjs": ESM, "dist/pad.cjs": CJS, "dist/pad.mjs.map": "{}", "vendor/a.js": "a", "vendor/.env": "a"}
    assert skipped(files, include=["dist/"]) == {"dist/pad.mjs.map": "source map"}
    assert skipped(files, include=["*.map", "vendor/"]) == {"vendor/.env": "secret"}
