import pytest
from helpers import write_tree

from kbstore import NotFoundError, UsageError

# In each source, the lines that end in `@NAME` are that definition's.
SOURCES = {
    "a.py": """import os
# Licence.

# How often. @MAX_TRIES
MAX_TRIES = 3 @MAX_TRIES
WAIT: float = 0.5 @WAIT
'''In seconds.''' @WAIT
LOW, HIGH = 1, 9 @LOW @HIGH
double = lambda x: 2 * x @double
class Small:
    size = 4 @Small.size
    def go(self): @Small.go
        local = 1 @Small.go
    def stop(self): ...
""",
    "a.tsx": """// Licence.

// How often. @MAX
export const MAX = 3; @MAX
const Card = memo(forwardRef((props, ref) => <p />)); @Card
export const Bold = styled.b`color: red`; @Bold
var one = 1, @one
  two = () => 2; @two
type Id = string; @Id
enum Tone {
  Dark, @Tone.Dark
  Light = 2, @Light
}
class Box {
  static LIMIT = 2; @Box.LIMIT
  open = () => 1; @Box.open
}
export default {
  data() {}, @data
};
""",
    "a.js": """exports.f = function () {}; @f
exports.LIMIT = 4; @LIMIT
A.prototype.run = function () {}; @A.run @A.prototype.run
req.get = req.header = function () {}; @req.get @header
var B = class {
  go() {} @B.go
};
module.exports = {
  first() {}, @first
  second: wrap(async () => {}), @second
};
""",
    "a.go": """package a
// Sizes. @Small
const ( @Small
\tSmall = iota @Small
\t// Big. @Large
\tLarge @Large
)
var ( @x @y
\tx, y = 1, 2 @x @y
\trun = func() {} @run
)
const One = 1 @One
""",
    "a.h": """#ifndef A_H
#define A_H
/* Bytes. */ @SIZE
#define SIZE 4 @SIZE
static const int limit = 3; @limit
using Id = int; @Id
typedef enum {
  RED, @RED
} color;
enum {
  LOOSE = 1, @LOOSE
};
class A {
  static constexpr int kMost = 2; @A.kMost
  int size;
};
#endif
""",
    "a.rs": """/// Most. @MAX
pub const MAX: u8 = 3; @MAX
static NAME: &str = "a"; @NAME
enum Tone {
    Dark, @Tone::Dark
}
impl A {
    const MIN: u8 = 1; @A::MIN
    fn go() {} @A::go
}
""",
    "A.java": """class A {
  /** Most. */ @MAX
  private static final int MAX = 3; @MAX
  Runnable job = () -> {}; @job
  enum Tone {
    DARK, @Tone.DARK
  }
}
""",
    "A.cs": """class A {
  public const int Max = 3; @Max
  static readonly string Name = "a"; @Name
  Func<int> job = () => 1; @job
}
enum Tone {
  Dark, @Tone.Dark
}
""",
    "a.kt": """const val MAX = 3 @MAX
val double = { x: Int -> 2 * x } @double
object A {
  const val MIN = 1 @A.MIN
}
enum class Tone {
  DARK, @DARK
}
""",
    "a.php": """<?php
const MAX = 3; @MAX
define('MIN', 1); @MIN
$double = fn($x) => 2 * $x; @double
class A {
  public const SIZE = 2; @A::SIZE
}
enum Tone {
  case Dark; @Tone::Dark
}
""",
    "a.rb": "module M\n  # Most. @MAX\n  MAX = 3 @MAX\n  DOUBLE = ->(x) { 2 * x } @M::DOUBLE\nend\n",
    "a.sh": "readonly MAX=3 @MAX\nMIN=1 @MIN\nother=2\n",
}


@pytest.mark.parametrize("path", SOURCES)
def test_each_definition_is_read_alone(kb, path):
    lines = [line.split(" @") for line in SOURCES[path].splitlines()]
    kb.snapshot(write_tree("lib", {path: "".join(f"{line}\n" for line, *_ in lines)}))
    names = {name for _, *names in lines for name in names}
    expected = {name: "".join(f"{line}\n" for line, *owners in lines if name in owners) for name in names}
    assert {name: kb.read(f"{path}#{name}")["text"] for name in names} == expected
    assert {name: kb.read(name)["text"] for name in names} == expected


def test_imports_and_exports_of_other_names_are_not_definitions(kb):
    source = "var a = require('a');\nconst { b } = c;\nexports.d = d;\nexports.e = void 0;\nfunction f() {}\n"
    kb.snapshot(write_tree("lib", {"a.js": source}))
    assert [entry["title"] for entry in kb.outline("a.js")["entries"]] == ["f"]


def test_many_constants_are_folded_in_an_outline(kb):
    kb.snapshot(write_tree("lib", {"a.py": "".join(f"C{n} = {n}\n" for n in range(300)) + "def go(): ...\n"}))
    row, function = kb.outline("a.py")["entries"]
    assert (row["title"], row["folded"], function["title"]) == ("C0 … C299", 300, "go")
    assert kb.outline(row["location"])["total"] == 300
    assert kb.read("a.py#C1, C2")["text"] == "C1 = 1\nC2 = 2\n"


@pytest.mark.parametrize(
    ("question", "line"),
    [
        ("MAX_TRIES", "MAX_TRIES = 3"),
        ("What is the value of MAX_TRIES?", "MAX_TRIES = 3"),
        ("MOST_BYTES", "MOST_BYTES = 9"),
        ("Small.weigh", "def weigh"),
    ],
)
def test_a_definition_is_found_before_its_uses(kb, question, line):
    use = "def use_{0}(small):\n    for _ in range(MAX_TRIES + {0}):\n        small.weigh(MAX_TRIES, MOST_BYTES)\n"
    source = "WAIT = 1\nMAX_TRIES = 3\n\nclass Small:\n    MOST_BYTES = 9\n\n    def weigh(self): ...\n"
    kb.snapshot(write_tree("lib", {"z.py": source} | {f"u{n}.py": use.format(n) for n in range(20)}))
    assert line in kb.answer(question, semantic=False, excerpts=True)["passages"][0]["text"]


def test_a_bare_name_gives_the_clear_best_or_lists_the_places(kb):
    go = "function go() {{ return {} }}\n".format
    files = {"src/a.ts": go(1), "dist/a.js": go(2), "test/a.js": go(3), "src/b.ts": "class B {\n  go() {}\n}\n"}
    kb.snapshot(write_tree("lib", files | {"c.py": "TWICE = 1\n", "d.py": "TWICE = 2\n"}))
    assert (kb.read("go")["location"], kb.read("B.go")["text"]) == ("src/a.ts", "  go() {}\n")
    with pytest.raises(UsageError, match=r"c\.py#TWICE \(lib\), d\.py#TWICE \(lib\)"):
        kb.read("TWICE")
    with pytest.raises(NotFoundError):
        kb.read("absent")
