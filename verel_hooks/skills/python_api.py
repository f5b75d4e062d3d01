"""Skills as a library. `verel skill` and `verel_build_tool` are thin over it."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_verel.bus.error_results import returning_results
from pytest_verel.errors import VerelError
from pytest_verel.messages.text import some_of
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.system.llm import Chat, chosen_chat
from verel_hooks.project.open_memory import home_at
from verel_hooks.skills import generate, run_cases
from verel_hooks.skills.installed import Known, Shelf
from verel_hooks.skills.models import Skill, Spec, spec_of
from verel_hooks.skills.registry import Offer, Signed, registry_at

_as_result = returning_results("skill")
_PathLike = str | os.PathLike[str]
_Spec = _PathLike | dict[str, Any]
Result = dict[str, Any]
_SHORTEST_DIGEST = 8


class Skills:
    """Get one from `verel_hooks.api.skills`. Each method returns plain data, with an `error`."""

    def __init__(self, repo: Path, chat: Chat | None) -> None:
        self._repo, self._chat = repo.absolute(), chat

    @_as_result
    def build(self, spec: _Spec) -> Result:
        """Admit a known skill that passes the cases, or else one that a model writes."""
        return generate.build(
            self._shelf(), spec_of(spec), lambda: chosen_chat(self._chat, os.environ)
        )

    @_as_result
    def run(self, name: str, args: Sequence[Any] = (), kwargs: Mapping[str, Any] = {}) -> Result:
        """Call a verified skill, under the system calls that it earned."""
        known = self._verified(name)
        try:
            args, kwargs = json.loads(json.dumps([list(args), dict(kwargs)], allow_nan=False))
        except (TypeError, ValueError) as error:
            raise VerelError(f"a skill takes only what JSON can hold: {error}") from None
        return run_cases.call(known.skill, known.syscalls, args, kwargs)

    @_as_result
    def show(self, name: str) -> Result:
        known = self._shelf().named(name)
        return {"skill": known.data(), "source": known.skill.source}

    @_as_result
    def listing(
        self, *, registry: _PathLike | None = None, keys: Iterable[_PathLike] = ()
    ) -> Result:
        """The project's skills, or those of a registry."""
        if registry is None:
            return {"skills": [known.data() for known in self._shelf().at_hand()]}
        return {"skills": [_about(offer) for offer in _offers(registry, keys)]}

    @_as_result
    def publish(self, name: str, *, registry: _PathLike | None = None) -> Result:
        """Sign a verified skill, and add it to a registry. Its trust stays here."""
        signed = Signed.of(self._verified(name).skill, Keyring(os.environ).identity().signer)
        registry_at(registry, os.environ, reading=False).add(signed)
        return {"name": signed.skill.name, "digest": signed.digest, "key_id": signed.key_id}

    @_as_result
    def import_(
        self,
        which: str,
        *,
        registry: _PathLike | None = None,
        spec: _Spec | None = None,
        keys: Iterable[_PathLike] = (),
    ) -> Result:
        """Fetch a skill by its name or digest. It is a candidate until it passes `spec`'s cases."""
        own = None if spec is None else spec_of(spec)
        skill, shelf = _chosen(which, _offers(registry, keys)), self._shelf()
        failures: Mapping[int, str] = {}
        if own:
            tried = run_cases.try_out(skill, own.cases)
            if not (failures := tried.failures):
                return generate.outcome("verified", shelf.admit(own, skill, tried.syscalls), {})
        known = shelf.keep(own.name if own else skill.name, skill)
        return generate.outcome("candidate" if known else "refused", known, failures)

    @_as_result
    def transfer(
        self,
        specs: Iterable[_Spec],
        *,
        registry: _PathLike | None = None,
        keys: Iterable[_PathLike] = (),
    ) -> Result:
        """How many of a registry's skills pass our own cases of the same name. None is admitted."""
        own: dict[str, Spec] = {spec.name: spec for spec in map(spec_of, specs)}
        offers = sorted(_offers(registry, keys), key=lambda offer: offer.skill is not None)
        rows = []
        for offer in {offer.digest: offer for offer in offers}.values():
            outcome, failures = "untested" if offer.skill else "refused", {}
            if offer.skill and (spec := own.get(offer.skill.name)):
                failures = dict(run_cases.try_out(offer.skill, spec.cases).failures)
                outcome = "failed" if failures else "survived"
            rows.append(_about(offer) | {"outcome": outcome, "failures": generate.listed(failures)})
        survived, failed = (
            sum(r["outcome"] == word for r in rows) for word in ("survived", "failed")
        )
        rate = survived / (survived + failed) if survived + failed else None
        return {"tried": survived + failed, "survived": survived, "rate": rate, "skills": rows}

    def _shelf(self) -> Shelf:
        return Shelf(home_at(self._repo))

    def _verified(self, name: str) -> Known:
        if not (known := self._shelf().named(name)).is_verified:
            raise VerelError(
                f"{name} is a candidate. Give it cases of your own: `verel skill build`"
            )
        return known


def _offers(registry: _PathLike | None, keys: Iterable[_PathLike]) -> list[Offer]:
    trust = Keyring(os.environ).trust(map(Path, keys))
    entries = registry_at(registry, os.environ, reading=True).entries()
    return [Offer.of(file, text, trust) for file, text in entries.items()]


def _about(offer: Offer) -> Result:
    capability = offer.skill and offer.skill.capability
    return {key: value for key, value in vars(offer).items() if key != "skill"} | {
        "capability": capability
    }


def _chosen(which: str, offers: Sequence[Offer]) -> Skill:
    start = which.removeprefix("sha256:")
    is_digest = len(start) >= _SHORTEST_DIGEST
    named = [o for o in offers if o.name == which or (is_digest and o.digest.startswith(start))]
    sound = {offer.digest[:12]: offer.skill for offer in named if offer.skill}
    if len(sound) > 1:
        raise VerelError(f"there are several: give one's digest, of {some_of(sound)}")
    if not sound:
        why = f"is refused: {named[0].flaw}" if named else "is not in the registry"
        raise VerelError(f"{which!r:.80} {why}")
    return sound.popitem()[1]
