from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import markdown

CODE = "if hot:\n    vent()"


def lines(pattern):
    return "".join(pattern.format(n=n, line=line) for n, line in enumerate(CODE.split("\n"), 1))


DRAWINGS = {
    "line divs": "<pre><code>" + lines('<div class="ec-line"><div>{line}</div></div>') + "</code></pre>",
    "line divs, apart": "<pre>" + lines("<div>{line}</div>\n") + "</pre>",
    "breaks": "<pre>" + lines("<span>{line}<br></span>") + "</pre>",
    "line spans": "<pre><code>" + lines('<span class="line">{line}</span>') + "</code></pre>",
    "block spans": "<pre>" + lines('<span style="display: block">{line}</span>') + "</pre>",
    "list items": "<pre><ol>" + lines("<li>{line}</li>") + "</ol></pre>",
    "no pre": '<div class="fragment">' + lines('<div class="line">{line}</div>\n') + "</div>",
    "named holder": '<div class="codeBlock">' + lines('<div class="line">{line}</div>') + "</div>",
    "editor": "<div>" + lines('<div class="cm-line">{line}</div>') + "</div>",
    "styled code": f'<code style="white-space: pre">{CODE}</code>',
    "styled div": f'<div style="font-family: monospace; white-space: pre-wrap">{CODE}</div>',
    "code with breaks": "<p><code>if hot:<br>\n&nbsp;&nbsp;&nbsp;&nbsp;vent()</code></p>",
    "named numbers": "<pre>" + lines('<span class="react-line-number">{n}</span>{line}\n') + "</pre>",
    "unselectable numbers": "<pre>" + lines('<span style="user-select:none">{n}</span>{line}\n') + "</pre>",
    "silent numbers": "<pre>" + lines('<span aria-hidden="true">{n}</span>{line}\n') + "</pre>",
    "numbers beside": f'<div><pre>{CODE}</pre><div class="line-numbers-wrapper"><i>1</i><br><i>2</i></div></div>',
    "unnamed gutter": f"<table><tr><td><pre>1\n2</pre></td><td><pre>{CODE}</pre></td></tr></table>",
    "gutter cell": '<table><td class="gutter">1<br>2<td><div>' + lines("<div>{line}</div>") + "</div></table>",
    "row a line": "<table>" + lines('<tr><td data-line-number="{n}"></td><td>{line}</td></tr>') + "</table>",
    "named cells": "<pre><table>" + lines('<tr><td class="a-line"><td class="a-line">{line}') + "</table></pre>",
    "list with no pre": '<div style="font-family:monospace"><ol>' + lines("<li>{line}</li>") + "</ol></div>",
    "copy button": f"<pre><button>Copy</button><code>{CODE}</code></pre>",
    "pre in pre": f"<pre><div><pre>{CODE}</pre></div></pre>",
}


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_each_drawing_gives_one_exact_block(drawing):
    assert markdown(DRAWINGS[drawing]) == f"```\n{CODE}\n```"


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ('<pre data-language="Kotlin">x</pre>', "kotlin"),
        ('<pre data-syntaxhighlighter-params="brush: sql; gutter: false">x</pre>', "sql"),
        ('<pre><code data-lang="c++">x</code></pre>', "c++"),
        ('<div class="language-ts"><span class="lang">ts</span><pre>x</pre></div>', "ts"),
        ('<div class="highlight-python3 notranslate"><div class="highlight"><pre>x</pre></div></div>', "python"),
        ('<div class="highlight-default notranslate"><pre>x</pre></div>', ""),
        ('<div class="highlight highlight-source-go"><pre>x</pre></div>', "go"),
        ('<pre class="brush: js; gutter: false">x</pre>', "js"),
        ('<pre class="rust item-decl">x</pre>', "rust"),
        ('<pre lang="ruby">x</pre>', "ruby"),
        ('<div class="language-en"><pre lang="de">x</pre></div>', ""),
        ('<pre data-language="a`b c">x</pre>', ""),
    ],
)
def test_languages(html, language):
    assert markdown(html) == f"```{language}\nx\n```"


@pytest.mark.parametrize(
    "changes",
    [
        '<span class="line diff remove">heat: 1</span>\n<span class="line diff add">heat: 2</span>',
        '<div class="ec-line del">heat: 1</div><div class="ec-line ins">heat: 2</div>',
        "<del>heat: 1</del>\n<ins>heat: 2</ins>",
        '<span class="line diff remove">-heat: 1</span>\n<span class="line diff add">+heat: 2</span>',
    ],
)
def test_changed_lines_get_their_signs_once(changes):
    assert markdown(f"<pre>{changes}</pre>") == "```\n-heat: 1\n+heat: 2\n```"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<pre class="line-numbers">42</pre>', "```\n42\n```"),
        ("<pre><div>a</div><div></div><div>b</div></pre>", "```\na\n\nb\n```"),
        ("<ol><li>Run:<pre>a\n b</pre></li></ol>", "1. Run:\n\n   ```\n   a\n    b\n   ```"),
        ("<blockquote><pre>a\nb</pre></blockquote>", "> ```\n> a\n> b\n> ```"),
        ("<table><tr><th>Use<tr><td><pre>a |\n b</pre></table>", "| Use |\n| --- |\n| `a \\|`<br>` b` |"),
        ('<p>Call <code class="language-py">vent()</code> now.</p>', "Call `vent()` now."),
        ('<div class="line-block"><div class="line">A verse</div></div>', "A verse"),
        ("<p>In <code>C:\\*</code> or \\(x\\).</p>", "In `C:\\*` or \\(x\\)."),
    ],
)
def test_code_in_its_surroundings(html, expected):
    assert markdown(html) == expected


@given(st.text("ab`<&*\\|# \t\n", max_size=60))
def test_any_code_comes_back_exactly(middle):
    code = f"x{middle}y"
    fence, _, rest = markdown(f"<pre>{escape(code)}</pre>").partition("\n")
    assert rest == f"{code}\n{fence}"
    assert fence not in code


def test_a_line_that_is_a_number_is_no_gutter():
    rows = (f'<tr><td class="hl-ln-n">{n}<td class="hl-ln-code">{line}' for n, line in enumerate(["6 * 7", "42"], 1))
    assert markdown(f"<table>{''.join(rows)}</table>") == "```\n6 * 7\n42\n```"
