"""Split a line of a project's script into words and operators. Nothing is run."""

import re
import shlex

#: Stands for words that only a shell, or a CI service, could work out.
UNKNOWN = "$_"
_WORKED_OUT = re.compile(r"\$\{\{.*?\}\}|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`")
_QUOTED = "'[^']*'" + '|"[^"]*"'
_REDIRECTION = re.compile(
    rf"""({_QUOTED})|(?:(?<!\S)[\d&])?[<>]+&?\s*(?:{_QUOTED}|[^\s;|&()'"])*"""
)


def tokens(line: str, *, has_comments: bool = True) -> list[str]:
    """Redirections are left out. A line with an open quote has no tokens."""
    line = _REDIRECTION.sub(lambda found: found[1] or " ", _WORKED_OUT.sub(UNKNOWN, line))
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&")
    lexer.whitespace_split, lexer.commenters = True, "#" * has_comments
    try:
        return list(lexer)
    except ValueError:
        return []
