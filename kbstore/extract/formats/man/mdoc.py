"""The words that a line of mdoc macros prints."""

from kbstore.extract.formats.man.roff import GLUE

# `Xq` encloses the rest of its line. `Xo` opens the same signs, and `Xc` closes them.
_PAIRS = {"A": "<>", "B": "[]", "Br": "{}", "D": "“”", "O": "[]", "P": "()", "Q": '""', "S": "‘’"}
_ENCLOSING = {f"{name}q": pair for name, pair in _PAIRS.items()} | {"Op": "[]", "Ql": "‘’", "In": "<>"}
_PRINTED = {
    **{f"{name}o": pair[0] + GLUE for name, pair in _PAIRS.items()},
    **{f"{name}c": GLUE + pair[1] for name, pair in _PAIRS.items()},
    "Ns": GLUE,
    "Ap": f"{GLUE}'{GLUE}",
    "Ta": "|",
    "Nd": "-",
    "Fc": f"{GLUE})",
    "At": "AT&T UNIX",
    "Bx": "BSD",
    "Dx": "DragonFly",
    "Fx": "FreeBSD",
    "Nx": "NetBSD",
    "Ox": "OpenBSD",
    "Ux": "UNIX",
}
_ONLY_STYLES = "Ad An Cd Cm Dv Em Er Ev Fd Ft Ic Lb Li Lk Ms Mt No Pa St Sx Sy Tn Va Vt Xo Xc".split()
MACROS = {*_ENCLOSING, *_PRINTED, *_ONLY_STYLES, "Ar", "Fa", "Fl", "Fn", "Fo", "Nm", "Pf", "Xr"}
_CLOSING = set(".,:;)]?!")


def printed(words: list[str], page_name: str, *, has_spaces: bool = True) -> str:
    end = len(words)
    while end and words[end - 1] in _CLOSING:
        end -= 1
    calls: list[tuple[str, list[str]]] = [("No", [])]
    for word in words[:end]:
        if word in MACROS:
            calls.append((word, []))
        elif word in _CLOSING and calls[-1][0] != "Fl":
            calls.append(("No", [GLUE + word]))
        else:
            calls[-1][1].append(word + GLUE * (word in ("(", "[")))
    pieces = [piece for macro, own in calls for piece in _call(macro, own, page_name)]
    pieces += [GLUE + _ENCLOSING[macro][1] for macro, _ in reversed(calls) if macro in _ENCLOSING]
    pieces += [GLUE + sign for sign in words[end:]]
    return " ".join(pieces) if has_spaces else "".join(piece + GLUE for piece in pieces)


def _call(macro: str, words: list[str], page_name: str) -> list[str]:
    if macro in _ENCLOSING:
        return [_ENCLOSING[macro][0] + GLUE, *words]
    if macro in _PRINTED:
        return [_PRINTED[macro], *words]
    match macro, words:
        case "Fl", _:
            return [GLUE + word if word in _CLOSING else word if word == "|" else f"-{word}" for word in words] or [
                f"-{GLUE}"
            ]
        case "Nm", []:
            return [page_name]
        case "Ar", []:
            return ["file ..."]
        case "Xr", [name, section, *rest]:
            return [f"{name}({section})", *rest]
        case "Fn", [name, *parameters]:
            return [f"{name}({', '.join(parameters)})"]
        case "Fo", [name]:
            return [f"{name}({GLUE}"]
        case "Pf", [prefix, *rest]:
            return [prefix + GLUE, *rest]
        case "An", ["-split" | "-nosplit"]:
            return []
    return words
