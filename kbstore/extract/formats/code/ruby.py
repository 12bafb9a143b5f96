"""The definitions of Ruby."""

from kbstore.extract.formats.code.syntax_tree import Grammar
from kbstore.extract.formats.reader import Body, Parsed

_GRAMMAR = Grammar(
    leaves="method singleton_method",
    containers="class",
    namespaces="module",
    # As in `private def name`.
    wrappers="call argument_list",
    groups="singleton_class body_statement if unless then else",
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "ruby")
