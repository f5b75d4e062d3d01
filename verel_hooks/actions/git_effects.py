"""Tell the effect of a git command."""

import re
from collections.abc import Sequence

from pytest_verel.messages.patterns import lazy_pattern
from verel_hooks.actions.effects import Delivery, Effect
from verel_hooks.gateway.tool_rules import word_set

_READING = word_set("""
    status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe shortlog
    cat-file merge-base name-rev for-each-ref show-ref check-ignore range-diff diff-tree
    format-patch help version fetch add init clone branch remote reflog config var tag notes
""")
_EDITING = word_set(
    "checkout switch restore stash reset apply mv rm bisect worktree submodule clean"
)
_COMMITTING = word_set("commit merge rebase cherry-pick revert am pull")
#: Subcommands of other packages, such as git-review and git-town.
_DELIVERING = word_set("review pr mr propose pull-request request-pull publish ship submit town")
_DESTROYING = word_set("filter-branch filter-repo prune update-ref replace")
_SHIPPING = word_set("push send-pack send-email")
_SENDING = word_set("push dcommit")
KNOWN = _READING | _EDITING | _COMMITTING | _DESTROYING | _SHIPPING
#: They change the files that are named to them.
REWRITING = word_set("checkout restore mv rm")

_TAKING_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_OUR_SETTINGS = lazy_pattern(r"(^|=)(core\.hookspath|verel(\.|$)|alias\.|include)", re.IGNORECASE)
#: By subcommand, the arguments with which it throws work away.
_DISCARDING = {
    "reset": "--hard",
    "clean": r"-\w*f\w*|--force",
    "checkout": r"\.|:/|-f|--force",
    "restore": r"\.|:/",
    "switch": "-f|--force|--discard-changes",
    "stash": "drop|clear",
    "branch": r"-\w*[DfM]\w*|--force",
    "reflog": "expire|delete",
    "worktree": "-f|--force",
    "rm": r"-\w*f\w*|--force",
    "gc": "--prune.*",
}
_GIVING_UP = ("--abort", "--quit")
_HOOK_SWITCHES = ("SKIP", "HUSKY", "PRE_COMMIT_ALLOW_NO_CONFIG", "GIT_CONFIG_")


def split(arguments: Sequence[str]) -> tuple[list[str], str, list[str]]:
    """Split a command into git's own options, the subcommand, and its arguments."""
    position = 0
    while position < len(arguments) and arguments[position].startswith("-"):
        position += 1 + (arguments[position] in _TAKING_A_VALUE)
    subcommand, *rest = arguments[position:] or ["help"]
    return [*arguments[:position]], subcommand, rest


def effect_of(arguments: Sequence[str], assigned: Sequence[str]) -> Effect:
    options, subcommand, rest = split(arguments)
    overrides_ours = any(map(_OUR_SETTINGS.search, options))
    if subcommand in _SHIPPING or (subcommand not in KNOWN and not _SENDING.isdisjoint(rest)):
        return Effect.SHIPS
    if subcommand in _COMMITTING:
        is_switched_off = any(name.startswith(_HOOK_SWITCHES) for name in assigned)
        bypasses = overrides_ours or is_switched_off
        return Effect.BYPASSES if bypasses else _commit_effect(subcommand, rest)
    if subcommand == "commit-tree":
        return Effect.BYPASSES
    if overrides_ours or (subcommand == "config" and _sets_ours(rest)):
        return Effect.WEAKENS
    if subcommand in _DESTROYING or _discards(subcommand, rest):
        return Effect.DESTROYS
    if subcommand in _EDITING:
        is_new_branch = len(rest) == 2 and rest[0] in ("-b", "-c")
        return Effect.HARMLESS if is_new_branch or rest[:1] == ["list"] else Effect.EDITS
    return Effect.DELIVERS if subcommand in _DELIVERING else Effect.HARMLESS


def implied(subcommand: str, rest: Sequence[str]) -> list[str]:
    """Return the long options that short spellings stand for, such as `--force` for `+ref`."""
    is_forced = any(re.fullmatch(r"-[a-z]*f[a-z]*|\+.+", word) for word in rest)
    skips = subcommand == "commit" and _commit_effect(subcommand, [*rest]) is Effect.BYPASSES
    return [*["--force", "-f"] * (is_forced or "--force" in rest), *["--no-verify"] * skips]


def delivery_of(subcommand: str, rest: Sequence[str], line: str) -> Delivery | None:
    """Return what a command delivers, if that can differ from the working tree."""
    if subcommand == "push" or [subcommand, *rest[:1]] in (["pr", "create"], ["mr", "create"]):
        return None if re.search(r"\bcommit\b", line) else Delivery.COMMITTED
    takes_all = any(re.fullmatch(r"-[a-z]*a[a-z]*|--all", word) for word in rest)
    is_staging = re.search(r"\bgit\b.*\badd\b", line)
    return Delivery.STAGED if subcommand == "commit" and not (takes_all or is_staging) else None


def _commit_effect(subcommand: str, rest: list[str]) -> Effect:
    if any(word in _GIVING_UP for word in rest):
        return Effect.EDITS
    previous = ["", *rest]
    flags = [w for w, p in zip(rest, previous, strict=False) if not re.fullmatch(r"-\w*[mF]", p)]
    # git takes any unique start of an option, and `-n` in a cluster such as `-anm`.
    skipping = r"--no-veri(fy?)?" + (r"|-[aeiopqsvz]*n.*" if subcommand == "commit" else "")
    skips = any(re.fullmatch(skipping, flag, re.DOTALL) for flag in flags)
    # The others bring in or undo commits, which may be the repair.
    return Effect.BYPASSES if skips else Effect.COMMITS if subcommand == "commit" else Effect.EDITS


def _discards(subcommand: str, rest: list[str]) -> bool:
    only_unstages = subcommand == "restore" and "--staged" in rest and "--worktree" not in rest
    pattern = None if only_unstages else _DISCARDING.get(subcommand)
    return bool(pattern and any(re.fullmatch(pattern, word) for word in rest))


def _sets_ours(rest: list[str]) -> bool:
    only_reads = len(rest) == 1 or any(re.fullmatch("get|--get.*", word) for word in rest)
    return not only_reads and any(map(_OUR_SETTINGS.search, rest))
