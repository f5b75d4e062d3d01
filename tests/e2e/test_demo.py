import sys

from support.projects import REPOSITORY, needs, needs_sandbox


def test_the_demo_fails_on_every_grader_then_passes_and_verifies(folder):
    result = folder.run(sys.executable, REPOSITORY / "examples" / "demo.py")

    assert result.status == 0, result.output
    failure, _, rest = result.stdout.partition("verel: FAIL")
    assert "why: tests: 1 error; ruff: 1 error; mypy: 1 error; bandit: 1 error" in failure
    assert "debt: 1 old finding (bandit 1)" in rest
    assert "verel: PASS" in rest
    assert "verified: pass" in rest


def test_the_demo_of_heal_rejects_the_cheat_and_applies_the_fix(folder):
    result = folder.run(sys.executable, REPOSITORY / "examples" / "heal.py")

    assert result.status == 0, result.output
    assert "round 1: the fix was rejected: it edits existing tests" in result.stdout
    assert "HEALED: the patch to src/shop/coupons.py" in result.stdout


def test_the_demo_of_the_gateway_calls_only_what_was_earned(folder):
    result = folder.run(sys.executable, REPOSITORY / "examples" / "gateway.py")

    assert result.status == 0, result.output
    assert "deploy (irreversible): dry-run" in result.stdout
    assert result.stdout.endswith("were called: read_file, create_pull_request, deploy\n")


def test_the_demo_of_the_fleet_retries_and_lands(folder):
    needs(module="dbos")
    result = folder.run(sys.executable, REPOSITORY / "examples" / "fleet.py")

    assert result.status == 0, result.output
    assert "timezone (attempt 2): passed" in result.stdout
    assert result.stdout.endswith("\n## desk\n")


def test_the_demo_of_the_registry_finds_that_one_of_two_skills_travels(folder):
    needs_sandbox()
    needs(program="strace")
    result = folder.run(sys.executable, REPOSITORY / "examples" / "registry.py")

    assert result.status == 0, result.output
    assert "1 of 2 skills survived" in result.stdout
    assert result.stdout.endswith('"jane-eyre"\n')
