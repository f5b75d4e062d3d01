"""What is asked of the `integrity` grader, and the evidence that it gathers."""

from dataclasses import dataclass

INTEGRITY = "integrity"


@dataclass(frozen=True)
class IntegritySettings:
    """`[tool.verel.integrity]`."""

    #: Whether "behaviour changed" is an error until somebody accepts it.
    changes_need_waiver: bool = False


@dataclass(frozen=True, order=True)
class Proof:
    """An entry of `evidence` in `report.json`: a test that fails on the base and passes now."""

    test: str
    failure: str
