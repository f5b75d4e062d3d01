"""What blocked the applications' commits, by the labels in blocks.toml.

A block is one grader that fails one commit. A block with no label counts against the target.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib
from applications import KEPT, Application
from workbench import verdict

MOST_UNFAIR, LEAST_GLAD = 0.03, 0.9
LABELS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
#: The default stage is not run by itself. Its blocks are those of all the other graders.
_LATER = {"regressions", "mutation", "smell", "migrations", "lock-files", "secrets"}


@dataclass(frozen=True)
class Block:
    commit: str
    grader: str
    errors: int
    #: Empty if nobody has read this block.
    label: dict[str, Any]

    def __str__(self) -> str:
        said = "UNLABELLED"
        if self.label:
            said = f"{'glad' if self.label['glad'] else 'NOT GLAD'}: {self.label['why']}"
        return f"{self.commit} {self.grader} ({self.errors}) {said}"


def summarize_blocks(applications: list[Application]) -> bool:
    everything: list[list[Block]] = []
    for application in applications:
        done = [commit for commit in application.commits() if application.kept(commit).exists()]
        everything += (gated := [_blocks(application, commit) for commit in done])
        _summarize(application.name, gated, len(application.commits()))
        print("".join(f"    {block}\n" for blocks in gated for block in blocks), end="")
    wanted = sum(len(application.commits()) for application in applications)
    holds = _summarize("All applications", everything, wanted)
    print(f"{verdict(holds)}, by model-written labels. Each run's output is in {KEPT}/")
    return holds


def _blocks(application: Application, commit: str) -> list[Block]:
    report = json.loads(application.kept(commit).read_text())["report"]
    failed = {"no-verdict": 1}
    if report:
        failed = {
            each["name"]: sum(issue["severity"] == "error" for issue in each["issues"])
            for each in report["reports"]
            if each["verdict"] == "fail"
        }
    labels = LABELS.get(application.name, {}).get(commit, {})
    # A label of other findings than today's says nothing about these.
    fresh = {name: label for name, label in labels.items() if label["errors"] == failed.get(name)}
    return [Block(commit, name, errors, fresh.get(name, {})) for name, errors in failed.items()]


def _summarize(title: str, commits: list[list[Block]], wanted: int) -> bool:
    early = [[block for block in blocks if block.grader not in _LATER] for blocks in commits]
    unfair = sum(any(not block.label.get("ci") for block in blocks) for blocks in early)
    every = [block for blocks in commits for block in blocks]
    glad = sum(block.label.get("glad", False) for block in every)
    unlabelled = sum(not block.label for block in every)
    print(f"{title}, {len(commits)} of {wanted} commits")
    print(f"  The default stage blocks {sum(map(any, early))}, and {unfair} where its CI would not")
    print(
        f"  pre-merge blocks {sum(map(any, commits))}, with {len(every)} blocks: {glad} glad, "
        f"{len(every) - glad - unlabelled} not, {unlabelled} unlabelled"
    )
    complete = len(commits) == wanted
    return complete and unfair <= MOST_UNFAIR * wanted and glad >= LEAST_GLAD * len(every)
