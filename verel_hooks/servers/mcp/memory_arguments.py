"""The arguments and annotations that the MCP tools for memory share."""

from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

#: How many records one reply lists.
MOST = 50
Subject = Annotated[str, Field(description="What it is about, such as `auth`.")]
Predicate = Annotated[str, Field(description="Which aspect of it, such as `session lifetime`.")]
Scope = Annotated[str | None, Field(description="Over HTTP only. Default: the project's.")]
Limit = Annotated[int, Field(ge=1, le=MOST)]
Offset = Annotated[int, Field(ge=0, description="How many to skip.")]
Budget = Annotated[int, Field(ge=1, description="In tokens.")]
History = Annotated[bool, Field(description="Values that no longer hold, too.")]
Related = Annotated[bool, Field(description="Also follow values that are themselves subjects.")]
Belief = Annotated[float, Field(ge=0, le=1)]
Days = Annotated[float, Field(ge=0)]
Candidates = Annotated[bool, Field(description="Accept values that nobody has verified.")]
#: History keeps whatever these replace or retract.
WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
