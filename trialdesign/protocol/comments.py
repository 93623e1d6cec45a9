"""Comments that an edit took away with a key or a table, put back where they stood."""

import re
from bisect import bisect
from collections import Counter
from difflib import SequenceMatcher

_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:[^"\\]|\\.)*+"|'[^']*+'|(#[^\r\n]*+)''', re.DOTALL
)


def with_comments_of(old: str, new: str) -> str:
    """Both are valid TOML. Each lost comment gets a line of its own, above what followed it."""
    comments = _comments(old)
    lost = Counter(comments.values()) - Counter(_comments(new).values())
    if not lost:
        return new
    before, after, lines = old.split("\n"), new.split("\n"), []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        lines += after[new_start:new_end]
        for place in range(start, end) if kind != "equal" else ():
            if lost[comment := comments.get(place, "")]:
                lost[comment] -= 1
                lines.append(comment)
    return "\n".join(lines)


def _comments(text: str) -> dict[int, str]:
    """By line, from 0."""
    ends = [each.start() for each in re.finditer("\n", text)]
    return {bisect(ends, each.start()): each[1] for each in _STRING_OR_COMMENT.finditer(text) if each[1]}
