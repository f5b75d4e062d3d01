from support import REPOSITORY


def test_the_demo_fails_on_every_grader_then_passes_and_verifies(folder):
    result = folder.python(REPOSITORY / "examples" / "demo.py")

    assert result.status == 0, result.output
    failure, _, rest = result.stdout.partition("verel: FAIL")
    assert "why: tests: 1 error; ruff: 1 error; mypy: 1 error; bandit: 1 error" in failure
    assert "debt: 1 old finding (bandit 1)" in rest
    assert "verel: PASS" in rest
    assert "verified: pass" in rest
