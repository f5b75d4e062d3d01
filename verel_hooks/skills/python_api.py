"""The `Skills` object of the API. `verel skill` and `verel_build_tool` call it."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import some_of
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.system.llm import Chat, chosen_chat
from verel_hooks.project import results
from verel_hooks.project.locate import PathLike
from verel_hooks.project.open_memory import memory_environment
from verel_hooks.project.result_entries import SkillJson
from verel_hooks.skills import generate, run_cases
from verel_hooks.skills.installed import InstalledSkill, InstalledSkills
from verel_hooks.skills.models import Skill, SkillSpec, spec_of
from verel_hooks.skills.registry import RegistryEntry, SignedSkill, registry_at

_as_result = results.returning_results("skill")

_Spec = PathLike | dict[str, Any]

_SHORTEST_DIGEST = 8


class Skills:
    """Get one from `verel_hooks.api.skills`. Each method returns plain data, with an `error`."""

    def __init__(self, repo: Path, chat: Chat | None) -> None:
        self._repo, self._chat = repo.absolute(), chat

    @_as_result
    def build(self, spec: _Spec) -> results.SkillBuildResult:
        """Admit a known skill that passes the cases, or else one that a model writes."""
        model = partial(chosen_chat, self._chat, os.environ)
        return generate.build(self._installed(), spec_of(spec), model)

    @_as_result
    def run(
        self, name: str, args: Sequence[Any] = (), kwargs: Mapping[str, Any] = {}
    ) -> results.SkillRunResult:
        """Call a verified skill, under the system calls that it earned."""
        found = self._verified(name)
        try:
            args, kwargs = json.loads(json.dumps([list(args), dict(kwargs)], allow_nan=False))
        except (TypeError, ValueError) as error:
            raise VerelError(f"a skill takes only what JSON can hold: {error}") from None
        return run_cases.call(found.skill, found.syscalls, args, kwargs)

    @_as_result
    def show(self, name: str) -> results.SkillShowResult:
        found = self._installed().named(name)
        return {"skill": found.data(), "source": found.skill.source}

    @_as_result
    def listing(
        self, *, registry: PathLike | None = None, keys: Iterable[PathLike] = ()
    ) -> results.SkillListResult:
        """The project's skills, or those of a registry."""
        if registry is None:
            return {"skills": [found.data() for found in self._installed().available()]}
        return {"skills": [_about(entry) for entry in _entries(registry, keys)]}

    @_as_result
    def publish(self, name: str, *, registry: PathLike | None = None) -> results.SkillPublishResult:
        """Sign a verified skill, and add it to a registry. Its trust stays here."""
        signed = SignedSkill.of(self._verified(name).skill, Keyring(os.environ).identity().signer)
        registry_at(registry, os.environ, reading=False).add(signed)
        return {"name": signed.skill.name, "digest": signed.digest, "key_id": signed.key_id}

    @_as_result
    def import_(
        self,
        which: str,
        *,
        registry: PathLike | None = None,
        spec: _Spec | None = None,
        keys: Iterable[PathLike] = (),
    ) -> results.SkillBuildResult:
        """Fetch a skill by its name or digest. It is a candidate until it passes `spec`'s cases."""
        own = None if spec is None else spec_of(spec)
        skill, installed = _chosen(which, _entries(registry, keys)), self._installed()
        failures: Mapping[int, str] = {}
        if own:
            tried = run_cases.try_out(skill, own.cases)
            if not (failures := tried.failures):
                return generate.outcome("verified", installed.admit(own, skill, tried.syscalls), {})
        found = installed.keep(own.name if own else skill.name, skill)
        return generate.outcome("candidate" if found else "refused", found, failures)

    @_as_result
    def transfer(
        self,
        specs: Iterable[_Spec],
        *,
        registry: PathLike | None = None,
        keys: Iterable[PathLike] = (),
    ) -> results.SkillTransferResult:
        """How many of a registry's skills pass our own cases of the same name. None is admitted."""
        own: dict[str, SkillSpec] = {spec.name: spec for spec in map(spec_of, specs)}
        entries = sorted(_entries(registry, keys), key=lambda entry: entry.skill is not None)
        rows = []
        for entry in {entry.digest: entry for entry in entries}.values():
            outcome, failures = "untested" if entry.skill else "refused", {}
            if entry.skill and (spec := own.get(entry.skill.name)):
                failures = dict(run_cases.try_out(entry.skill, spec.cases).failures)
                outcome = "failed" if failures else "survived"
            rows.append(_about(entry) | {"outcome": outcome, "failures": generate.listed(failures)})
        outcomes = Counter(row["outcome"] for row in rows)
        survived, tried = outcomes["survived"], outcomes["survived"] + outcomes["failed"]
        rate = survived / tried if tried else None
        return {"tried": tried, "survived": survived, "rate": rate, "skills": rows}

    def _installed(self) -> InstalledSkills:
        return InstalledSkills(memory_environment(self._repo))

    def _verified(self, name: str) -> InstalledSkill:
        if not (found := self._installed().named(name)).is_verified:
            raise VerelError(
                f"{name} is a candidate. Give it cases of your own: `verel skill build`"
            )
        return found


def _entries(registry: PathLike | None, keys: Iterable[PathLike]) -> list[RegistryEntry]:
    trust = Keyring(os.environ).trust(map(Path, keys))
    entries = registry_at(registry, os.environ, reading=True).entries()
    return [RegistryEntry.of(file, text, trust) for file, text in entries.items()]


def _about(entry: RegistryEntry) -> SkillJson:
    return {
        "digest": entry.digest,
        "name": entry.name,
        "key_id": entry.key_id,
        "flaw": entry.flaw,
        "capability": entry.skill.capability if entry.skill else None,
    }


def _chosen(which: str, entries: Sequence[RegistryEntry]) -> Skill:
    start = which.removeprefix("sha256:")
    is_digest = len(start) >= _SHORTEST_DIGEST
    named = [o for o in entries if o.name == which or (is_digest and o.digest.startswith(start))]
    sound = {entry.digest[:12]: entry.skill for entry in named if entry.skill}
    if len(sound) > 1:
        raise VerelError(f"there are several: give one's digest, of {some_of(sound)}")
    if not sound:
        why = f"is refused: {named[0].flaw}" if named else "is not in the registry"
        raise VerelError(f"{which!r:.80} {why}")
    return sound.popitem()[1]
