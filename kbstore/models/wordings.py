"""Other wordings of a question, written by a language model."""

from kbstore.core.config import LLMConfig
from kbstore.errors import needs_extra

KEYWORDS = "The keywords, option names and API names that the manual or code most likely uses for this"
EXPECTED = "One sentence that answers it, as the manual might put it. A guess will do"
_PLAIN = "The same question in other plain words"
_LONGEST_QUESTION = 4000


def write_wordings(config: LLMConfig, question: str) -> list[str]:
    with needs_extra("semantic"):
        from kbstore.models.endpoints import ask_for_lines

    prompt = (
        "The question below is to be searched for in documentation and code. Write these three lines, with no labels "
        f"and nothing else.\n1. {KEYWORDS}.\n2. {EXPECTED}.\n3. {_PLAIN}.\n\n{question[:_LONGEST_QUESTION]}"
    )
    # The search can go on without them, so it does not wait for retries.
    return ask_for_lines(config, prompt, retries=False)[:3]
