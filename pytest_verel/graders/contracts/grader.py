"""The `contracts` grader."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pytest_verel.bus.intent import CONTRACTS
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import SandboxError
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.contracts import veripy
from pytest_verel.graders.contracts.crosshair import CrossHair
from pytest_verel.graders.contracts.targets import ContractFunction, targets
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.tool import package_suite
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, some_of
from pytest_verel.system import source
from pytest_verel.system.threads import BUSY_JOBS, in_parallel

_SECONDS = 5


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    return {"scan": partial(scan, context)}


def scan(context: GraderContext, workspace: Workspace) -> Scan:
    modules = Modules.of(workspace, context.import_roots)
    changed = [path for path in workspace.changed if path in modules.names]
    notes: list[str] = []
    functions = [*targets(workspace, modules)]
    suite = package_suite("crosshair-tool", [], {}, extra="contracts") if functions else Suite()
    results = _by_crosshair(functions, modules, context, workspace, notes) if functions else []
    results += _by_veripy(modules, workspace, notes)
    issues = [issue for result in results for issue in result]
    return Scan(issues, changed, changed, suite, [*dict.fromkeys(notes)], _summary(results))


def _by_crosshair(
    functions: Sequence[ContractFunction],
    modules: Modules,
    context: GraderContext,
    workspace: Workspace,
    notes: list[str],
) -> list[list[Issue]]:
    try:
        sandbox = context.sandbox(workspace)  # it calls them with any arguments at all
    except SandboxError as error:
        return [[unverified(NOT_RUN, str(error))]]
    notes.append(f"CrossHair ran in {sandbox}")
    seconds = context.table(CONTRACTS).get("seconds", _SECONDS)
    tool = CrossHair(workspace, sandbox, modules.roots, seconds, context.watch_for(workspace))
    results = in_parallel(tool.check, functions, BUSY_JOBS)
    return [result for result in results if result is not None]


def _by_veripy(modules: Modules, workspace: Workspace, notes: list[str]) -> Iterator[list[Issue]]:
    edited = {path.replace(".proofs.dfy", ".py") for path in workspace.changed}
    texts = {path: source.read_text(workspace.root / path) for path in edited & {*modules.names}}
    specified = sorted(path for path, text in texts.items() if veripy.SPECIFICATION.search(text))
    if specified and (package := veripy.installed()):
        for path in specified:
            payload = veripy.verify(package, path, workspace)
            notes.append(payload.provenance)
            yield [*veripy.issues(payload, path, workspace)]
    elif specified:
        notes.append(f"VeriPy is not installed, so `#@` was not checked in {some_of(specified)}")


def _summary(results: Sequence[Sequence[Issue]]) -> str:
    if not results:
        return "no changed function has a contract"
    kinds = ({issue.kind for issue in result} for result in results)
    outcomes = Counter(
        "broken" if IssueKind.BROKEN_CONTRACT in each else "unverified" if each else "proven"
        for each in kinds
    )
    others = (f"{outcomes[word]} {word}" for word in ("broken", "unverified") if outcomes[word])
    return ", ".join([f"{outcomes['proven']} of {count(len(results), 'contract')} proven", *others])
