"""From flags, settings and hooks to this run's graders that use a model or the sandbox."""

import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.bus.intent import CONTRACTS, REVIEW
from pytest_verel.bus.optional import SIGHT
from pytest_verel.bus.policy import Role
from pytest_verel.engine.plan import Plan, blamed_on
from pytest_verel.engine.scheduler import Scheduler
from pytest_verel.errors import SettingsError
from pytest_verel.graders.claims.grader import Claims
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.contracts import grader as contracts
from pytest_verel.graders.grader import GraderSpec
from pytest_verel.graders.notes import Note
from pytest_verel.graders.review import grader as review
from pytest_verel.graders.sight import grader as sight
from pytest_verel.graders.sight.pages import address_of
from pytest_verel.outputs.progress import Progress
from pytest_verel.session.claim_items import run_as_items
from pytest_verel.system.llm import Chat
from pytest_verel.system.tickets import ticket_source


def parts_of(name: str, context: GraderContext) -> tuple[dict[str, Any], Claims | None]:
    """What the adapter of that name lacks, and its claims if it has any."""
    scans = {CONTRACTS: contracts.scan, REVIEW: review.scan, SIGHT: sight.scan}
    if name in scans:
        return {"scan": partial(scans[name], context)}, None
    claims = Claims(name, context)
    return {"scan": claims.scan, "progress": claims.progress}, claims


def commission_in(
    config: pytest.Config,
    plan: Plan,
    adapters: Collection[GraderSpec],
    environ: Mapping[str, str],
    drafts: Path,
    notes: Mapping[str, Sequence[Note]],
) -> GraderContext:
    given, here = config.option.verel_spec, config.invocation_params.dir
    return GraderContext(
        plan.declared.tables,
        environ,
        drafts,
        chats={a.name: _chat(config, a.name) for a in adapters if a.name != CONTRACTS},
        ticket=(lambda: None) if given is None else ticket_source(given, here, environ),
        import_roots=config.getini("pythonpath"),
        pages=[{"url": address_of(page, here)} for page in config.option.verel_sight or ()],
        notes=notes,
    )


class Inquiry:
    def __init__(
        self,
        plan: Plan,
        adapters: Collection[GraderSpec],
        scheduler: Scheduler,
        context: GraderContext,
    ) -> None:
        self._plan, self._scheduler = plan, scheduler
        self._claims: dict[str, Claims] = {}
        for adapter in adapters:
            parts, claims = parts_of(adapter.name, context)
            scheduler.substitute(adapter, **parts)
            self._claims |= {adapter.name: claims} if claims else {}

    def run_items(
        self, session: pytest.Session, progress: Progress, waived: Collection[str]
    ) -> None:
        for name, claims in self._claims.items():
            started = time.time()
            report = self._scheduler.late_report(name, progress)
            gates = self._plan.roles[name] is Role.REQUIRED
            failing = {i.message for i in report.issues if gates and i.fingerprint not in waived}
            run_as_items(session, name, claims.rulings, failing, started)


def _chat(config: pytest.Config, grader: str) -> Chat | None:
    with blamed_on("pytest_verel_chat"):
        chat: Chat | None = config.hook.pytest_verel_chat(config=config, grader=grader)
    if not (chat is None or callable(chat)):
        raise SettingsError(f"pytest_verel_chat gave {chat!r}, which cannot be called")
    return chat
