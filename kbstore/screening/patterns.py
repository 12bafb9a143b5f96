"""What the finders share."""

import re
from functools import cache

# Start, end and kind.
Span = tuple[int, int, str]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiling every rule takes longer than screening a page, and most pages need few of them."""
    return re.compile(pattern, re.ASCII)
