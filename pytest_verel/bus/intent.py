"""The graders that ask whether the code does what was wanted. Hooks import this often."""

import re
from collections.abc import Iterable

SPEC, INVARIANTS, CONTRACTS, REVIEW = "spec", "invariants", "contracts", "review"
RULE_FILES = tuple(f"verel_invariants.{ending}" for ending in ("yaml", "yml", "txt"))
CHECKS_FOLDER, INVARIANT_CHECKS = "verel_checks", "invariants.md"


def holds_ticket_checks(path: str) -> bool:
    """Whether a path from the project folder is a file of a ticket's saved checks."""
    is_saved = re.fullmatch(rf"{CHECKS_FOLDER}/[^/]+\.md", path)
    return bool(is_saved) and not path.endswith((f"/{INVARIANT_CHECKS}", "/README.md"))


def equipped_by(paths: Iterable[str]) -> set[str]:
    """Return the graders that these files switch on."""
    known = (path for path in paths if path in RULE_FILES or holds_ticket_checks(path))
    return {INVARIANTS if path in RULE_FILES else SPEC for path in known}
