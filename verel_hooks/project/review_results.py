"""The types of the dictionaries that the review of turns returns."""

from verel_hooks.project.result_entries import LastReviewJson, NoticeJson, ReviewFindingJson
from verel_hooks.project.results import Result


class NoticesResult(Result):
    notices: list[NoticeJson]


class TurnReviewResult(NoticesResult):
    finding: ReviewFindingJson | None


class ReviewStatusResult(NoticesResult):
    enabled: bool
    model: str | None
    reviews: int
    agreement: int
    #: What would keep a review from running.
    problem: str | None
    last: LastReviewJson | None
