from support.complexity import with_paths
from support.projects import FAIL, WARN

OTHERS = ["integrity", "mutation", "secrets"]


def test_it_is_part_of_pre_merge_and_dropping_the_budget_shows(project):
    project.configure(skip=OTHERS, verel="smell.budget = 12").start_branch()
    project.write({"a.py": with_paths(13)})
    assert project.gate("--verel-stage=pre-merge").outcome == FAIL

    raised = project.configure(skip=OTHERS).gate("--verel-stage=pre-merge")
    assert (raised.outcome, "raises the complexity budget" in raised.summary) == (WARN, True)
