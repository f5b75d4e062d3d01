"""The data of skills: a specification, its test cases, and the skill itself."""

import json
import keyword
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError
from pytest_verel.system import text_files, toml_files


def _function_name(name: str) -> str:
    if keyword.iskeyword(name) or not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        raise ValueError("it must be a function's name, in snake_case")
    return name


Name = Annotated[str, AfterValidator(_function_name)]
Capability = Annotated[str, Field(min_length=1, max_length=1000)]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SkillCase(StrictModel):
    args: list[JsonValue] = []
    kwargs: dict[str, JsonValue] = {}
    expected: JsonValue


class SkillSpec(StrictModel):
    name: Name
    capability: Capability
    signature_hint: str = Field("", max_length=1000)
    cases: list[SkillCase] = Field(min_length=1, max_length=500)


class Skill(StrictModel):
    version: Literal[1] = 1
    #: That of its function too.
    name: Name
    capability: Capability
    source: str = Field(max_length=100_000)

    @property
    def digest(self) -> str:
        return digest(self.model_dump())


def spec_of(given: Any) -> SkillSpec:
    """Read a specification from a JSON or TOML file, or from a dictionary."""
    label = "the skill"
    if not isinstance(given, dict):
        label, text = str(given), text_files.read(Path(given))
        try:
            is_json = Path(given).suffix.lower() == ".json"
            given = json.loads(text) if is_json else toml_files.loads(text)
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{label}: {error}") from None
    try:
        return SkillSpec.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:3])) or "it"
        raise SettingsError(
            f"{label}: `{place}` is wrong: {first['msg'].removeprefix('Value error, ')}"
        ) from None
