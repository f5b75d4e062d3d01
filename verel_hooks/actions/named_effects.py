"""Guess from a tool's name whether it hands work to others. No list can name every tool.

An agent's own tool is local work, unless its name says plainly that it is not. An MCP tool waits
for the gate if its name says that it changes something, unless that is on this machine.
"""

from __future__ import annotations

from collections.abc import Mapping

from verel_hooks.actions.effects import Effect
from verel_hooks.gateway.tool_rules import (
    IRREVERSIBLE_VERBS,
    READING_VERBS,
    ActionClass,
    ToolRules,
    bare_name,
    word_set,
    words_of,
)

_SHIPPING = word_set("deploy publish push release ship")
_CHANGING = word_set("""
    create update edit write commit set put patch apply insert rename move save add modify replace
    execute exec run eval upload upsert install clear grant mutate alter overwrite post
    approve archive assign call cancel close comment complete dismiss dispatch fork import invite
    invoke link manage mark open reopen reply rerun restart retry review scale schedule
    share start stop submit sync transition trigger
    book charge copy disable enable new notify place react register restore rotate
""")
_VERBS = READING_VERBS | _CHANGING | IRREVERSIBLE_VERBS
#: After a reading verb, these name what is read, as in `get_merge_request`.
_NOUNS_TOO = word_set("comment commit link merge open patch post release review run schedule")
#: Words in the names of servers that work on this machine. A browser changes no file.
_BROWSERS = word_set("browser chrome devtools firefox playwright puppeteer selenium")
_LOCAL_SERVERS = word_set("""
    commander files filesystem fs git ide jetbrains jupyter lsp memory pylance pytest ruff serena
    shell terminal
""")
#: These only read, though their names do not say so.
_READERS = word_set("rg LSP SendUserFile")
_CHECKS = word_set("test tests pytest lint linter")


def only_reads(tool: str) -> bool:
    """Whether the first verb of the name is a reading one, and no other verb follows."""
    words = words_of(bare_name(tool))
    if tool in _READERS:
        return True
    verbs = [word for word in words if word in _VERBS]
    if not verbs or not {"and", "or", "then"}.isdisjoint(words):
        return False
    return verbs[0] in READING_VERBS and _NOUNS_TOO.issuperset({*verbs} - READING_VERBS)


def of_own_tool(tool: str) -> Effect:
    words = {*words_of(tool)}
    if only_reads(tool) or "notification" in words:
        return Effect.HARMLESS
    if words & _SHIPPING or {"merge", "pull", "request"} <= words:
        return Effect.SHIPS
    # With `report_progress`, Copilot's cloud agent commits and pushes.
    is_proposal = {"pull", "request"} <= words and words & {"create", "update"}
    return Effect.DELIVERS if is_proposal or tool == "report_progress" else Effect.HARMLESS


def of_mcp_tool(tool: str, arguments: Mapping[str, object], rules: ToolRules) -> Effect:
    name, kind = words_of(bare_name(tool)), rules.classify(tool, arguments)
    words, server = {*name}, {*words_of(tool.removesuffix(bare_name(tool)))}
    if kind is ActionClass.SAFE or server & _BROWSERS or name[:1] == ["browser"]:
        return Effect.HARMLESS
    is_statement = words & {"query", "sql", "graphql"}  # `classify` has read it, or could not
    if only_reads(tool) and not is_statement:
        return Effect.HARMLESS
    if kind is ActionClass.IRREVERSIBLE:
        is_local = server & _LOCAL_SERVERS and not words & _SHIPPING
        return Effect.DESTROYS if is_local else Effect.SHIPS
    if not (is_statement or words & _CHANGING or "request" in words):
        return Effect.HARMLESS
    is_local = server & _LOCAL_SERVERS or ("run" in words and words & _CHECKS)
    return Effect.EDITS if is_local and "commit" not in words else Effect.UNKNOWN
