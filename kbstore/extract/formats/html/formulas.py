"""Formulas as TeX: the source where the page carries it, and else a translation of its MathML."""

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.nodes import Rule, Survey, ancestors, attribute, children, outermost, remove, words
from kbstore.extract.formats.html.verbatim import Verbatim

_MATHML = Rule("math")
_SOURCES = Rule("script[type^='math/tex']")
_DRAWN = Rule(generators.DRAWN_FORMULAS)
_DEEPEST = 60
_LAYOUTS = {
    "mfrac": (2, r"\frac{{{0}}}{{{1}}}"),
    "mroot": (2, r"\sqrt[{1}]{{{0}}}"),
    "msub": (2, "{0}_{{{1}}}"),
    "msup": (2, "{0}^{{{1}}}"),
    "msubsup": (3, "{0}_{{{1}}}^{{{2}}}"),
    "munder": (2, "{0}_{{{1}}}"),
    "mover": (2, r"\overset{{{1}}}{{{0}}}"),
    "munderover": (3, "{0}_{{{1}}}^{{{2}}}"),
}
_ACCENTS = {
    "^": "hat",
    "ˆ": "hat",
    "¯": "bar",
    "‾": "bar",
    "―": "bar",
    "→": "vec",
    "\u20d7": "vec",
    "~": "tilde",
    "˙": "dot",
}
# Invisible operators go; other symbols stay as they are, which TeX with Unicode reads too.
_SYMBOLS = str.maketrans({"{": r"\{", "}": r"\}", "−": "-", "\u2061": " ", "\u2062": "", "\u2063": "", "\u2064": ""})


def hold_formulas(survey: Survey, verbatim: Verbatim) -> None:
    if sources := survey.select(_SOURCES):
        remove(survey.select(_DRAWN))
    for script in sources:
        verbatim.hold_formula(script, _delimited(words(script), "display" in attribute(script, "type")))
    for math in outermost(survey.select(_MATHML)):
        wrappers = [node for node in ancestors(math, 4) if _is_wrapper(node) and node.mem_id != survey.root.mem_id]
        annotation = math.css_first("annotation[encoding*=tex i]")
        tex = annotation.text() if annotation else attribute(math, "alttext") or attribute(math, "data-latex")
        formula = _delimited(" ".join((tex or _tex(math, 0)).split()), attribute(math, "display") == "block")
        verbatim.hold_formula(wrappers[-1] if wrappers else math, formula)


def _is_wrapper(node: LexborNode) -> bool:
    return node.tag == "mjx-container" or not generators.FORMULA_WRAPPERS.isdisjoint(attribute(node, "class").split())


def _delimited(tex: str, is_displayed: bool) -> str:
    return tex and (f"$${tex}$$" if is_displayed else f"${tex}$")


def _tex(node: LexborNode, depth: int) -> str:
    tag, inner = node.tag or "", children(node)
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not inner or depth > _DEEPEST:
        text = words(node).translate(_SYMBOLS)
        is_word = tag == "mtext" or (tag == "mi" and len(text) > 1)
        return rf"\text{{{text}}}" if is_word and text else " " if tag == "mspace" else text
    parts = [_tex(child, depth + 1) for child in inner]
    if tag == "mover" and len(parts) == 2 and parts[1] in _ACCENTS:
        return rf"\{_ACCENTS[parts[1]]}{{{parts[0]}}}"
    if tag in _LAYOUTS and len(parts) == _LAYOUTS[tag][0]:
        if tag.startswith(("msub", "msup")) and len(children(inner[0])) > 1:
            parts[0] = f"{{{parts[0]}}}"
        return _LAYOUTS[tag][1].format(*parts)
    return _sequence(node, parts)


def _sequence(node: LexborNode, parts: list[str]) -> str:
    match node.tag:
        case "msqrt":
            return rf"\sqrt{{{''.join(parts)}}}"
        case "mtable":
            return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
        case "mtr" | "mlabeledtr":
            return " & ".join(parts)
        case "mfenced":
            return f"{node.attrs.get('open', '(') or ''}{', '.join(parts)}{node.attrs.get('close', ')') or ''}"
    return "".join(parts)
