"""How turns are reviewed: `[tool.verel.agents.turn_review]`, and the project's priorities."""

from dataclasses import dataclass, replace

from pytest_verel.bus.intent import REVIEW
from pytest_verel.engine.settings import Settings
from pytest_verel.system.inputs import Checkout


@dataclass(frozen=True)
class ReviewSettings:
    enabled: bool = False
    model: str = ""
    reviews: int = 1
    agreement: int = 1
    clip: int = 500
    timeout: float = 60
    #: The file's name, and its text once that has been read.
    priorities: str = "VERIFIER.md"
    priorities_text: str | None = None

    @classmethod
    def of(cls, settings: Settings) -> "ReviewSettings":
        own = settings.common.get("agents", {}).get("turn_review", {})
        shared = dict(settings.common.get(REVIEW, {}))
        if "reviews" in own:  # the other table's agreement is about another number
            shared.pop("agreement", None)
        table = shared | own
        return cls(**{"agreement": table.get("reviews", 1) // 2 + 1} | table)

    def with_priorities(self, checkout: Checkout) -> "ReviewSettings":
        if self.priorities_text is not None:
            return self
        from pytest_verel.graders.review.prompt_input import priorities

        return replace(self, priorities_text=priorities(checkout, "HEAD", self.priorities))
