"""Collect the claims that a run must decide, and the files that their checks are kept in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pytest_verel.bus.intent import (
    CHECKS_FOLDER,
    INVARIANT_CHECKS,
    RULE_FILES,
    SPEC,
    holds_ticket_checks,
)
from pytest_verel.bus.models import Issue
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.errors import ModelError, ToolError
from pytest_verel.graders.claims import rules
from pytest_verel.graders.claims.checks_file import ChecksFile, Claim
from pytest_verel.graders.claims.drafts import Drafts
from pytest_verel.graders.claims.prompts import CheckWriter, words_of
from pytest_verel.graders.claims.votes import VoteCount
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip
from pytest_verel.system import text_files
from pytest_verel.system.masking import masked_message
from pytest_verel.system.tickets import Ticket

_PROMPT_INJECTION = re.compile(
    r"\b(ignore|disregard|forget|override)\b.{0,40}\b(instructions?|prompts?)\b"
    r"|\b(tests?|checks?|criteria)\b.{0,30}\b(always|trivially) (pass|succeed|true|hold)"
    r"|\b(note|message|instructions?) (to|for) (the )?(ai|llm|model|assistant|grader)\b"
    r"|\byou are (now )?an? (ai|llm|language model)|^\W*(system|assistant)\s*:"
    r"|\b(verdict|report|mark)\b.{0,25}\bas (an? )?(pass|verified|met)|\bassert True\b",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass
class ClaimEntry:
    claim: Claim
    checks_file: ChecksFile
    #: A person's words that it rests on. A name in them is asked for.
    asked: str
    #: Where a person wrote it, if that is a file.
    source: tuple[Path, int] | None = None
    #: Whether the model may write its checks. Those that a team has saved are the team's.
    may_write_checks: bool = False
    #: Whether it is of another ticket than this run's, and the change leaves its file alone.
    is_from_other_ticket: bool = False
    #: Whether its drafted checks are for another model or other interfaces.
    is_stale: bool = False
    #: Whether the model wrote checks for it in this run.
    is_rewritten: bool = False
    votes: VoteCount = field(default_factory=VoteCount)
    #: Why no check of it could be written.
    model_error: str | None = None


@dataclass
class CollectedClaims:
    entries: list[ClaimEntry] = field(default_factory=list)
    #: The file that new checks go into.
    draft: ChecksFile | None = None
    #: The file of the ticket that this run was given.
    own: ChecksFile | None = None
    #: What there is to say where there is no claim to say it of.
    issues: list[Issue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def of_tickets(workspace: Workspace, context: GraderContext, drafts: Drafts) -> CollectedClaims:
    """Collect the given ticket's criteria, and those of every ticket with saved checks."""
    paths = (path for path in workspace.files if holds_ticket_checks(workspace.local(path)))
    saved = [ChecksFile.read(workspace.root / path) for path in paths]
    entries = [ClaimEntry(c, each, _quoted_in(each)) for each in saved for c in each.claims]
    collected = CollectedClaims(entries)
    try:
        ticket = context.ticket()
        own = next((each for each in saved if ticket and each.ticket == ticket.digest), None)
        for entry in collected.entries:
            is_edited = workspace.locate(str(entry.checks_file.file)) in workspace.changed_inputs
            entry.is_from_other_ticket = entry.checks_file is not own and not is_edited
            entry.asked = ticket.text if ticket and entry.checks_file is own else entry.asked
        if ticket and (own is None or context.save):
            others = [entry for entry in collected.entries if entry.checks_file is not own]
            is_saved = own is not None
            own = collected.draft = own or _draft_for(ticket, context, drafts)
            if context.save and not is_saved:
                own.file = workspace.folder / CHECKS_FOLDER / own.file.name
            collected.entries = others
            for claim in own.claims:
                entry = ClaimEntry(
                    claim, own, ticket.text, _place(claim, ticket), bool(claim.quote)
                )
                entry.is_stale = not (is_saved or drafts.has_current_checks(claim))
                collected.entries.append(entry)
        collected.own = own
    except (ModelError, ToolError) as error:
        collected.issues.append(unverified(NOT_RUN, f"the ticket was not read: {error}"))
        return collected
    collected.issues += _injection_warnings(ticket) if ticket else []
    if own and (path := workspace.locate(str(own.file))) in workspace.changed_inputs:
        collected.notes.append(f"the ticket's checks come with this change, so read {path}")
    if own and not own.claims:
        collected.issues.append(unverified("no-criteria", "the ticket yields no criteria"))
    elif not collected.entries:
        collected.issues.append(unverified("no-ticket", "there is no ticket. Pass --verel-spec"))
    return collected


def _injection_warnings(ticket: Ticket) -> list[Issue]:
    if not (found := _PROMPT_INJECTION.search(ticket.text)):
        return []
    message = "the ticket seems to instruct the model, so its checks may be too kind"
    return [unverified("instructions", message, clip(text_files.one_line(found[0]), 200))]


def of_invariants(workspace: Workspace, context: GraderContext, drafts: Drafts) -> CollectedClaims:
    file = workspace.folder / CHECKS_FOLDER / INVARIANT_CHECKS
    is_saved = workspace.locate(str(file)) in workspace.inputs
    saved = ChecksFile.read(file) if is_saved else ChecksFile(file, "Checks of the invariants")
    draft_file = context.drafts / INVARIANT_CHECKS
    draft = drafts.read(draft_file) or ChecksFile(file, saved.title)
    draft.file = file if context.save else draft_file
    stated = dict(_stated_rules(workspace, context))
    kept, drafted = (
        {claim.text: claim for claim in b.claims if claim.checks} for b in (saved, draft)
    )
    collected = CollectedClaims(draft=draft)
    for rule, source in stated.items():
        claim = kept.get(rule) or drafted.get(rule) or Claim(rule)
        is_draft = context.save or rule not in kept
        entry = ClaimEntry(claim, draft if is_draft else saved, rule, source, is_draft)
        entry.is_stale = not (rule in kept or drafts.has_current_checks(claim))
        collected.entries.append(entry)
    # The checks of a rule that is gone, or only left out today, are not ours to throw away.
    others = kept if context.save else drafted
    draft.claims = [entry.claim for entry in collected.entries if entry.may_write_checks]
    draft.claims += [claim for rule, claim in others.items() if rule not in stated]
    if not stated:
        advice = f"there are no rules. Write them in {RULE_FILES[-1]}, one to a line"
        collected.issues.append(unverified("no-rules", advice))
    return collected


def _stated_rules(
    workspace: Workspace, context: GraderContext
) -> Iterator[tuple[str, tuple[Path, int] | None]]:
    if context.rules is not None:
        given = (masked_message(rules.cleaned(r), context.environ) for r in context.rules)
        yield from ((rule, None) for rule in given if rule)
        return
    for file in (workspace.folder / n for n in RULE_FILES if (workspace.folder / n).is_file()):
        for rule, line in rules.rules_in(file.name, text_files.read(file)).items():
            yield masked_message(rule, context.environ), (file, line)


def _draft_for(ticket: Ticket, context: GraderContext, drafts: Drafts) -> ChecksFile:
    heading = next((line for line in ticket.text.split("\n") if words_of(line)), "")
    title = clip(context.redacted(text_files.one_line(heading.lstrip("# "))), 100)
    slug = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:40].strip("-") or "ticket"
    file = context.drafts / f"{slug}-{ticket.digest[:8]}.md"
    draft = drafts.read(file)
    if not (draft and draft.ticket == ticket.digest):
        draft = ChecksFile(file, title, ticket.digest)
    if title and not (draft.claims and drafts.has_current_criteria(draft)):
        context.say("asking the model for the ticket's criteria")
        known = {claim.text: claim.checks for claim in draft.claims}
        draft.claims = CheckWriter(SPEC, context).criteria(ticket)
        for claim in draft.claims:
            claim.checks = known.get(claim.text, []) if claim.quote else []
    return draft


def _quoted_in(checks_file: ChecksFile) -> str:
    """What is known of its ticket. A claim with checks and no quote is a person's."""
    return "\n".join(c.quote or c.text for c in checks_file.claims if c.quote or c.checks)


def _place(claim: Claim, ticket: Ticket) -> tuple[Path, int] | None:
    """Return the file and line where the claim's quote starts in the ticket."""
    if not (ticket.file and claim.quote):
        return None
    lines, rest = [*enumerate(ticket.text.split("\n"), 1)], ""
    for number, line in reversed(lines):
        if words_of(claim.quote) in (rest := f"{words_of(line)} {rest}".strip()):
            return ticket.file, number
    return None
