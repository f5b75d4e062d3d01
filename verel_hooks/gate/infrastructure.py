"""`verel iac`: the infrastructure grader as a gate of its own."""

from collections.abc import Sequence
from pathlib import Path

from pytest_verel.bus.optional import IAC
from pytest_verel.engine.publish import Published
from verel_hooks.gate.single_grader import GraderOptions, SingleGrader
from verel_hooks.project.locate import project_at


def gate(
    repo: Path, plans: Sequence[Path], manifests: Sequence[Path], base: str | None
) -> Published:
    project = project_at(repo)
    given = {"plans": plans, "manifests": manifests} if plans or manifests else {}
    terms = {
        key: [project_path(path, repo, project.folder) for path in given[key]] for key in given
    }
    return SingleGrader(GraderOptions(IAC, repo, base, terms=terms), project).gate()


def project_path(path: Path, repo: Path, folder: Path) -> str:
    """From the project folder, so that it names the same in a copy of the base."""
    place = (path if path.exists() else repo / path).resolve()
    return str(place.relative_to(folder) if place.is_relative_to(folder) else place)
