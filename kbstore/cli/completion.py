"""Tab completion, beyond what click does by itself. Only a shell's request loads this."""

import re

from click.shell_completion import BashComplete, CompletionItem, add_completion_class

# Bash puts a completion on the command line unquoted, and the names in a teammate's file could be anything.
_PLAIN_WORD = re.compile(r"\w[\w@%+=:./-]*")
_BREAKS = ("@", ":", "=")


def source_items(db: str | None, start: str) -> list[CompletionItem]:
    from kbstore.knowledge_base import KnowledgeBase
    from kbstore.store.names import source_names

    names = source_names(KnowledgeBase(db).database.path)
    return [CompletionItem(name) for name in names if name.startswith(start) and _PLAIN_WORD.fullmatch(name)]


@add_completion_class
class _Bash(BashComplete):
    """Bash splits `NAME@LABEL` and `HOST:PORT` into three words, and replaces only the end of what was typed."""

    _kept = ""

    def get_completion_args(self) -> tuple[list[str], str]:
        before, last = super().get_completion_args()
        words: list[str] = []
        for previous, piece in zip(["", *before], [*before, last], strict=True):
            self._kept = words.pop() if words and piece and (piece in _BREAKS or previous in _BREAKS) else ""
            words.append(self._kept + piece)
        # What bash replaces starts after `:` or `=`, but with `@`. Click drops an option and its `=`.
        self._kept = (words[-1] if last in (":", "=") else self._kept.removesuffix("@")).rpartition("=")[2]
        return words[:-1], words[-1]

    def format_completion(self, item: CompletionItem) -> str:
        return super().format_completion(CompletionItem(item.value.removeprefix(self._kept), item.type))
