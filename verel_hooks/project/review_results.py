"""The types of the dictionaries that the review of turns returns."""

from verel_hooks.project.results import Result, Row


class NoticesResult(Result):
    notices: list[Row]


class TurnReviewResult(NoticesResult):
    finding: Row | None


class ReviewStatusResult(NoticesResult):
    enabled: bool
    model: str | None
    reviews: int
    agreement: int
    #: What would keep a review from running.
    problem: str | None
    last: Row | None
