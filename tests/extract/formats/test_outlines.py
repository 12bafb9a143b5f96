import pytest
from readers import entries, read_text

from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import file_format
from kbstore.extract.reading import read_file


def headings(text, name):
    return list(dict.fromkeys(chunk.heading for chunk in read_text(text, name).chunks if chunk.heading))


def test_a_heading_inside_a_fence_is_not_a_section():
    assert len(read_text("# Run\n\nText.\n\n~~~sh\n# build\nmake\n~~~\n", "markdown").chunks) == 1


def test_python_is_cut_with_decorators_comments_and_qualified_names():
    methods = "".join(f"    def method_{n}(self):\n        return {'1 + ' * 40}1\n\n" for n in range(4))
    source = f"import os\n\n# Why.\n@cached\ndef first():\n    pass\n\n\nclass Big:\n    'Doc.'\n\n{methods}LIMIT = 3\n"
    chunks = {chunk.heading: chunk for chunk in read_text(source, "python").chunks}
    assert list(chunks) == ["", "first", "Big", *(f"Big > method_{n}" for n in range(4)), "LIMIT"]
    assert chunks["first"].text.strip() == "# Why.\n@cached\ndef first():\n    pass"
    assert chunks["LIMIT"].text.strip() == "LIMIT = 3"


LONG = "/* " + "x " * 300 + "*/"


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.js", f"// é\nexport const go = () => 1;\nclass A {{\n  run() {{ {LONG} }}\n}}\n", ["go", "A", "A > run"]),
        ("a.ts", "interface Shape { a: number }\nexport function area(s: Shape) {}\n", ["Shape", "area"]),
        (
            "a.d.ts",
            'declare module "m" {\n  function f(): void;\n}\ndeclare function g(): void;\n',
            ["m", "m > f", "g"],
        ),
        ("a.js", "(function () {\n  function inner() {}\n})();\n", ["inner"]),
        ("a.h", "class Later;\n/* Opens. */\nextern FILE *fopen (const char *name);\nint count;\n", ["fopen"]),
        ("a.tsx", "function View() { return <p/> }\n", ["View"]),
        ("a.go", "package a\ntype T struct{}\nfunc (t *T) Run() {}\nfunc Go() {}\n", ["T", "T.Run", "Go"]),
        ("a.rs", f"#[derive(X)]\nstruct S;\nimpl<T> B<T> {{\n  fn new() {{ {LONG} }}\n}}\n", ["S", "B", "B > new"]),
        ("A.java", f"class A {{\n  @Test\n  void run() {{ {LONG} }}\n}}\n", ["A", "A > run"]),
        ("a.c", "#ifdef X\nstatic char *name(void) { return 0; }\n#endif\n", ["name"]),
        ("a.cpp", "namespace n {\ntemplate <class T>\nT &A::get() { }\n}\n", ["n", "n > A::get"]),
        (
            "a.rst",
            "Top\n===\n\nText.\n\nSub\n---\n\nMore.\n\n.. function:: f(x)\n\n   Does.\n",
            ["Top", "Top > Sub", "Top > Sub > f(x)"],
        ),
        (
            "A.cs",
            f"namespace N {{\n/// Why.\nclass A {{\n  int Size {{ get; }}\n  [X]\n  void Run() {{ {LONG} }}\n}}\n}}\n",
            ["N", "N > A", "N > A > Size", "N > A > Run"],
        ),
        ("B.cs", "namespace N;\nrecord R(int X);\nenum E { A }\n", ["R", "E"]),
        (
            "a.rb",
            f"module M\nclass A < B\n def self.make; end\n private def run\n  '{LONG}'\n end\nend\nend\n",
            ["M", "M > A", "M > A > make", "M > A > run"],
        ),
        (
            "a.php",
            f"<?php\nnamespace N;\nif (1) {{\nfunction go() {{}}\n}}\ntrait A {{\nfunction run() {{ {LONG} }}\n}}\n",
            ["go", "A", "A > run"],
        ),
        (
            "a.kt",
            f"typealias T = Int\nfun String.go() = 1\nobject A {{\n  fun run() {{\n {LONG}\n }}\n}}\n",
            ["T", "go", "A", "A > run"],
        ),
        ("a.sh", "go() {\n  :\n}\nif true; then\n  function run { :; }\nfi\n", ["go", "run"]),
        ("deploy", "#!/usr/bin/env bash\ngo() {\n  :\n}\n", ["go"]),
        ("a.py", "def broken(:\n    pass\n", []),
    ],
)
def test_outlines(path, source, expected):
    assert headings(source, file_format(path).name) == expected


def test_a_ruby_comment_stays_with_the_first_method():
    chunks = read_text("module M\n  # Why.\n  def run; end\nend\n", "ruby").chunks
    assert chunks[-1].text.startswith("  # Why.\n  def run")


def test_underlined_headings_as_people_write_them():
    text = (
        "===  \nTop  \n===  \n\n>>> def f():\n...\n\n```\nok\n```\n\nGo\n--\n\nA.\n\n"
        "Usage\n`````\n\nB.\n\nA longer title\n---\n\nC.\n\nUsage\n`````\n\nD.\n\n====\nNext\n====\n\nE.\n"
    )
    assert entries(read_text(text, "rst")) == [
        ("Top", "top"),
        ("Top > Go", "go"),
        ("Top > Go > Usage", "usage"),
        ("Top > A longer title", "a-longer-title"),
        ("Top > A longer title > Usage", "usage-1"),
        ("Next", "next"),
    ]


def test_an_anchor_keeps_vowel_signs():
    assert entries(read_text("# हिन्दी (भाषा)\n\nText.\n", "markdown"))[0][1] == "हिन्दी-भाषा"


def test_a_long_chain_of_elifs_keeps_its_definitions():
    source = "if a:\n  pass\n" + "elif a:\n  pass\n" * 1200 + "elif b:\n  def f(): pass\nelse:\n  def g(): pass\n"
    assert headings(source, "python") == ["f", "g"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [('"""About encoding: café."""\n', "cp1252"), (f"#!/bin/python {' ' * 200}\n# coding: koi8-r\n# я\n", "koi8-r")],
    ids=["spoken of", "declared"],
)
def test_only_a_comment_declares_a_python_files_encoding(text, encoding):
    assert read_file(Body(text.encode(encoding), "python")).text == text


@pytest.mark.parametrize("name", ["hex", "nonsense", "ascii"])
def test_a_wrong_declaration_is_named(name):
    with pytest.raises(ContentError, match="declared encoding"):
        read_file(Body(f"# coding: {name}\nx = 'é'\n".encode(), "python"))
