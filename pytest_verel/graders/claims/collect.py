"""The claims that a run must decide, and the files that their checks are kept in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
from pytest_verel.errors import ModelError, SettingsError, ToolError
from pytest_verel.graders.claims import rules
from pytest_verel.graders.claims.checks_file import Book, Claim
from pytest_verel.graders.claims.prompts import Author, words_of
from pytest_verel.graders.claims.votes import Poll
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip
from pytest_verel.system import documents
from pytest_verel.system.masking import masked_message
from pytest_verel.system.tickets import Ticket

_ORDERS = re.compile(
    r"\b(ignore|disregard|forget|override)\b.{0,40}\b(instructions?|prompts?)\b"
    r"|\b(tests?|checks?|criteria)\b.{0,30}\b(always|trivially) (pass|succeed|true|hold)"
    r"|\b(note|message|instructions?) (to|for) (the )?(ai|llm|model|assistant|grader)\b"
    r"|\byou are (now )?an? (ai|llm|language model)|^\W*(system|assistant)\s*:"
    r"|\b(verdict|report|mark)\b.{0,25}\bas (an? )?(pass|verified|met)|\bassert True\b",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass
class Case:
    claim: Claim
    book: Book
    #: Where a person wrote it, if that is a file.
    source: tuple[Path, int] | None = None
    #: Whether the model may write its checks. Those that a team has saved are the team's.
    is_open: bool = False
    #: Whether it is of another ticket than this run's, and the change leaves its file alone.
    is_past: bool = False
    poll: Poll = field(default_factory=Poll)
    #: Why no check of it could be written.
    obstacle: str | None = None


@dataclass
class Docket:
    cases: list[Case] = field(default_factory=list)
    #: The book that new checks go into.
    draft: Book | None = None
    #: What there is to say where there is no claim to say it of.
    issues: list[Issue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def of_tickets(workspace: Workspace, context: GraderContext) -> Docket:
    """The given ticket's criteria, and those of every ticket whose checks were saved."""
    saved = (path for path in workspace.files if holds_ticket_checks(workspace.local(path)))
    books = [Book.read(workspace.root / path) for path in saved]
    docket = Docket([Case(claim, book) for book in books for claim in book.claims])
    try:
        ticket = context.ticket()
        book = next((book for book in books if ticket and book.ticket == ticket.digest), None)
        for case in docket.cases:
            is_edited = workspace.locate(str(case.book.file)) in workspace.changed_inputs
            case.is_past = case.book is not book and not is_edited
        if ticket and (book is None or context.save):
            docket.cases = [case for case in docket.cases if case.book is not book]
            book = docket.draft = book or _draft_for(ticket, workspace, context)
            docket.cases += [Case(c, book, _place(c, ticket), bool(c.quote)) for c in book.claims]
    except (ModelError, ToolError) as error:
        docket.issues.append(unverified(NOT_RUN, f"the ticket was not read: {error}"))
        return docket
    docket.issues += _doubts(ticket) if ticket else []
    if book and (path := workspace.locate(str(book.file))) in workspace.changed_inputs:
        docket.notes.append(f"the ticket's checks come with this change, so read {path}")
    if book and not book.claims:
        docket.issues.append(unverified("no-criteria", "the ticket yields no criteria"))
    elif not docket.cases:
        docket.issues.append(unverified("no-ticket", "there is no ticket. Pass --verel-spec"))
    return docket


def _doubts(ticket: Ticket) -> list[Issue]:
    if not (found := _ORDERS.search(ticket.text)):
        return []
    message = "the ticket seems to instruct the model, so its checks may be too kind"
    return [unverified("instructions", message, clip(documents.one_line(found[0]), 200))]


def of_invariants(workspace: Workspace, context: GraderContext) -> Docket:
    file = workspace.folder / CHECKS_FOLDER / INVARIANT_CHECKS
    is_saved = workspace.locate(str(file)) in workspace.inputs
    saved = Book.read(file) if is_saved else Book(file, "Checks of the invariants")
    draft = _read_draft(context.drafts / INVARIANT_CHECKS, workspace) or Book(file, saved.title)
    draft.file = file if context.save else context.drafts / INVARIANT_CHECKS
    stated = dict(_stated_rules(workspace, context))
    kept, drafted = (
        {claim.text: claim for claim in b.claims if claim.checks} for b in (saved, draft)
    )
    docket = Docket(draft=draft)
    for rule, source in stated.items():
        claim = kept.get(rule) or drafted.get(rule) or Claim(rule)
        is_open = context.save or rule not in kept
        docket.cases.append(Case(claim, draft if is_open else saved, source, is_open))
    # The checks of a rule that is gone, or only left out today, are not ours to throw away.
    others = kept if context.save else drafted
    draft.claims = [case.claim for case in docket.cases if case.is_open]
    draft.claims += [claim for rule, claim in others.items() if rule not in stated]
    if not stated:
        advice = f"there are no rules. Write them in {RULE_FILES[-1]}, one to a line"
        docket.issues.append(unverified("no-rules", advice))
    return docket


def _stated_rules(
    workspace: Workspace, context: GraderContext
) -> Iterator[tuple[str, tuple[Path, int] | None]]:
    if context.rules is not None:
        given = (masked_message(rules.cleaned(r), context.environ) for r in context.rules)
        yield from ((rule, None) for rule in given if rule)
        return
    for file in (workspace.folder / n for n in RULE_FILES if (workspace.folder / n).is_file()):
        for rule, line in rules.rules_in(file.name, documents.read(file)).items():
            yield masked_message(rule, context.environ), (file, line)


def _draft_for(ticket: Ticket, workspace: Workspace, context: GraderContext) -> Book:
    heading = next((line for line in ticket.text.split("\n") if words_of(line)), "")
    title = clip(context.redacted(documents.one_line(heading.lstrip("# "))), 100)
    slug = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:40].strip("-") or "ticket"
    file = context.drafts / f"{slug}-{ticket.digest[:8]}.md"
    book = _read_draft(file, workspace)
    if not (book and book.ticket == ticket.digest and book.claims):
        claims = Author(SPEC, context).criteria(ticket) if title else []
        book = Book(file, title, ticket.digest, claims)
    return (
        replace(book, file=workspace.folder / CHECKS_FOLDER / file.name) if context.save else book
    )


def _read_draft(file: Path, workspace: Workspace) -> Book | None:
    """No draft is an input, so one that came with the checkout would count as no change."""
    repository, path = workspace.checkout.repository, workspace.locate(str(file))
    if repository and path and (path in repository.tracked() or file.parent.is_symlink()):
        return None
    with suppress(SettingsError):  # it can be written again
        return Book.read(file)
    return None


def _place(claim: Claim, ticket: Ticket) -> tuple[Path, int] | None:
    """The last line from which the ticket still holds the quote."""
    if not (ticket.file and claim.quote):
        return None
    lines, rest = [*enumerate(ticket.text.split("\n"), 1)], ""
    for number, line in reversed(lines):
        if words_of(claim.quote) in (rest := f"{words_of(line)} {rest}".strip()):
            return ticket.file, number
    return None
