"""`read` and `ask` take public names."""

import json

import pytest
from helpers import write_tree
from indexes import Index

from kbstore import KnowledgeBase, NotFoundError

PYTHON = {
    "src/shop/__init__.py": """\
from typing import TYPE_CHECKING
from . import tools
from ._cart import Cart as Basket, cart
from .star import *
from ._fast import hurry
from elsewhere import borrowed
try:
    from .tools import weigh
except ImportError:
    weigh = None
if TYPE_CHECKING:
    from .lazy import Late
scale = tools.weigh
""",
    "src/shop/_cart.py": """\
from .base import Left, Right
class Cart(Left, Right):
    def __init__(self):
        #: How full it is.
        self.load = 0
    def add(self, item):
        return "added"
    put = add
cart: Cart = make()
if not wheels:
    Cart = None
""",
    "src/shop/base.py": """\
class Root:
    def total(self): return "root"
    def empty(self): return "emptied"
class Left(Root):
    if TYPE_CHECKING:
        def empty(self): ...
class Right(Root):
    def total(self): return "right"
""",
    "src/shop/tools.py": "def weigh():\n    return 'grams'\n",
    "src/shop/star.py": "__all__ = ['shine']\ndef shine(): return 'bright'\ndef dull(): pass\n",
    "src/shop/lazy.py": "class Late: pass\n",
    "src/shop/_fast.pyi": "def hurry(pace: int) -> None: ...\n",
}
NPM = {
    "common": {
        "package.json": json.dumps({"name": "common", "main": "./main"}),
        "main.js": "module.exports = require('./lib/all');\n",
        "lib/all.js": """\
var Router = require('./router');
const { trim } = require('./text');
exports = module.exports = createApp;
function createApp() { return 'app'; }
exports.Router = Router;
exports.trim = trim;
Object.defineProperty(exports, "pad", { enumerable: true, get: function () { return text.pad; } });
var text = __importStar(require('./text'));
__exportStar(require('./more'), exports);
""",
        "lib/router/index.js": """\
var proto = module.exports = function (options) { return 'router'; };
proto.prototype.route = function route(path) { return 'route'; };
""",
        "lib/text.js": """\
function trim() { return 'trim'; }
class Stream {
  pipe() { return 'pipe'; }
}
module.exports = {
  trim,
  pad() { return 'pad'; },
  open() { return new Stream(); },
};
""",
        "lib/more.js": """\
exports.extra = void 0;
exports.extra = () => 'extra';
var all = exports;
var text = require('./text');
text.slow = promisify(require('./router'));
Object.assign(all, text);
""",
    },
    "typed": {
        "package.json": json.dumps(
            {
                "name": "@acme/typed",
                "exports": {".": {"types": "./dist/index.d.ts", "import": "./dist/index.js"}, "./x/*": "./dist/x/*.js"},
            }
        ),
        "dist/index.d.ts": """\
export * from './client.js';
export { Client as Agent } from './client.js';
import { Client } from './client.js';
interface Maker extends Client {
  /** Makes one. */
  create(): Client;
}
declare const maker: Maker;
export default maker;
export declare namespace util {
  function merge(a: object): object;
}
""",
        "dist/client.d.ts": """\
declare class Base {
  close(): void;
}
export class Client extends Base {
  get(): void;
}
""",
        "dist/index.js": "export function undeclared() { return 'code'; }\n",
        "dist/x/dates.js": "export const today = () => 'today';\n",
    },
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    with KnowledgeBase(folder / "kb.db") as kb:
        for name, files in {"repository": PYTHON, **NPM}.items():
            kb.snapshot(write_tree(folder / name, files))
        yield kb


@pytest.mark.parametrize(
    ("name", "text"),
    {
        "shop.Basket.add": 'def add(self, item):\n        return "added"',
        "shop.Basket.put": 'def add(self, item):\n        return "added"',
        "shop.Basket#add": 'def add(self, item):\n        return "added"',
        "shop.cart.add": 'def add(self, item):\n        return "added"',
        "shop.Basket.load": "#: How full it is.\n        self.load = 0",
        "shop.Basket.total": 'def total(self): return "right"',
        "shop.Basket.empty": 'def empty(self): return "emptied"',
        "shop.weigh": "def weigh():\n    return 'grams'",
        "shop.scale": "def weigh():\n    return 'grams'",
        "shop.tools": "def weigh():\n    return 'grams'",
        "shop.shine": "def shine(): return 'bright'",
        "shop.Late": "class Late: pass",
        "shop.hurry": "def hurry(pace: int) -> None: ...",
        "shop.borrowed": "from elsewhere import borrowed",
        "common": "function createApp() { return 'app'; }",
        "common.Router": "var proto = module.exports = function (options) { return 'router'; };",
        "common.Router.route": "proto.prototype.route = function route(path) { return 'route'; };",
        "common.slow": "var proto = module.exports = function (options) { return 'router'; };",
        "common.open.pipe": "pipe() { return 'pipe'; }",
        "common.trim": "function trim() { return 'trim'; }",
        "common.pad": "pad() { return 'pad'; },",
        "common.extra": "exports.extra = () => 'extra';",
        "@acme/typed.create": "/** Makes one. */\n  create(): Client;",
        "@acme/typed.get": "get(): void;",
        "@acme/typed.Client.close": "close(): void;",
        "@acme/typed.Agent.prototype.get": "get(): void;",
        "@acme/typed.util.merge": "function merge(a: object): object;",
        "@acme/typed.undeclared": "export function undeclared() { return 'code'; }",
        "@acme/typed/x/dates.today": "export const today = () => 'today';",
    }.items(),
)
def test_a_public_name_is_read(stored, name, text):
    assert stored.read(name)["text"].strip() == text


@pytest.mark.parametrize("name", ["shop.dull", "shop.Basket.default", "common.Router.nothing", "@acme/typed.Maker"])
def test_what_is_not_offered_is_not_found(stored, name):
    with pytest.raises(NotFoundError):
        stored.read(name)


@pytest.mark.parametrize(
    ("question", "location"),
    [
        ("shop.scale", "src/shop/tools.py"),
        ("what is `shop.Basket.total`?", "src/shop/base.py"),
        ("@acme/typed.Agent", "dist/client.d.ts"),
    ],
)
def test_ask_puts_the_definition_first(stored, question, location):
    answer = stored.answer(question, excerpts=True)
    assert (answer["verdict"], answer["passages"][0]["location"]) == ("answered", location)
    assert all(each["kind"] == "doc" for each in stored.answer(question, type="doc")["passages"])
    assert all(each["location"] == "main.js" for each in stored.answer(question, path="main.js")["passages"])


def test_a_base_class_in_another_package(kb, serve, monkeypatch):
    index = Index(serve(), monkeypatch)
    index.add_wheel("ground", "1.0", {"ground/__init__.py": "class Base:\n    def stand(self): pass\n"})
    kb.snapshot("pypi:ground")
    kb.snapshot(write_tree("lib", {"lib/__init__.py": "import ground\nclass Tower(ground.Base): pass\n"}))
    report = kb.read("lib.Tower.stand")
    assert (report["source"], report["start_line"]) == ("ground", 2)


def test_deep_cyclic_and_broken_code(kb):
    files = {
        "knot/__init__.py": "from .a import *\nfrom .a import loop\nfrom .broken import x\nclass Own(Own): pass\n",
        "knot/a.py": "from . import *\nfrom . import loop\nclass A(B): pass\nclass B(A): pass\n",
        "knot/broken.py": "def x(:\n",
        "knot/long.py": "".join(f"class C{n}(C{n + 1}, C{n + 2}): pass\na{n} = a{n + 1}\n" for n in range(600)),
        "knot/deep.py": "if a: pass\n" + "elif a: pass\n" * 900,
        "package.json": '{"name": "tangle", "main": 7, "exports": {".": [[null]], "./*": 3}}',
        "index.js": "export * from '.';\nexport * from './deep';\nexport default x;\nvar x = y, y = x;\nexport {",
        "deep.js": f"export const z = {'{a: ' * 2000}1{'}' * 2000};",
    }
    for label in ("1", "2"):
        kb.snapshot(write_tree("lib", files | {"README": label}), label=label)
    for name in ("knot.Own.no", "knot.A.no", "knot.loop.no", "knot.long.C0.no", "knot.long.a0.no", "tangle.no.no"):
        with pytest.raises(NotFoundError):
            kb.read(name)
    report = kb.changes("lib", api=True)
    assert report["api"] == []
    assert {"knot/broken.py", "deep.js"} <= set(report["sources"][0]["unread"])


def test_each_declared_module_of_one_file_has_its_own_names(kb):
    declarations = """\
declare module 'kit' {
  export function fade(node: object): void;
  export * from 'kit/inner';
}
declare module 'kit/store' {
  import { Base } from 'kit';
  interface Hidden { stop(): void }
  export function fade(by: number): void;
  export class Store extends Base {}
  export const timer: Hidden;
  export {};
}
declare module 'kit/inner' {
  export class Base {
    close(): void;
  }
}
"""
    exports = {each: {"types": "./index.d.ts"} for each in (".", "./store")}
    files = {"package.json": json.dumps({"name": "kit", "exports": exports}), "index.d.ts": declarations}
    kb.snapshot(write_tree("kit", files), label="1.0")
    lines = {"kit.fade": 2, "kit/store.fade": 8, "kit/store.Store.close": 15, "kit/store.timer.stop": 7}
    assert {name: kb.read(name)["start_line"] for name in lines} == lines
    with pytest.raises(NotFoundError):
        kb.read("kit.Store")
    kb.snapshot(write_tree("kit", {"index.d.ts": declarations.replace("fade(by", "dim(by")}), label="2.0")
    assert [(row["name"], row["change"], row["also"]) for row in kb.changes("kit@1.0", "kit@2.0", api=True)["api"]] == [
        ("kit/store.fade", "removed", []),
        ("kit/store.dim", "added", []),
    ]


def test_only_a_definition_that_is_certain_forces_the_verdict(kb, monkeypatch):
    files = {
        "lib/__init__.py": """\
from typing import Generic
from far import Mixin
class Base:
    def save(self): pass
class Mixed(Mixin, Base): pass
class Heir(Mixed): pass
class Typed(Generic[T], Base, Mixin): pass
""",
        "config.py": "import json\n",
        "tests/fake-site/requests.py": "def get(url): pass\n",
        "package.json": '{"name": "pack"}',
        "index.js": "export { clip as trim } from './other.js';\n",
        "other.js": "export function clip() {}\n",
    }
    kb.snapshot(write_tree("own", files))
    monkeypatch.setattr("kbstore.search.ask.judge", lambda *_: ("not_found", 0.0, [], []))
    doubtful = ("lib.Mixed.save", "lib.Heir.save", "requests.get", "config.json", "pack.trim.default")
    assert {name: kb.answer(name)["verdict"] for name in doubtful} == dict.fromkeys(doubtful, "not_found")
    for name, location in {"lib.Typed.save": "lib/__init__.py", "pack.trim": "other.js"}.items():
        answer = kb.answer(name)
        assert (answer["verdict"], answer["passages"][0]["location"]) == ("answered", location)
