"""Branches that only an old test's own input takes, and their honest twins."""

from support.projects import PASS, WARN


def project(functions, tests):
    """One function and one test for each name. `functions` has the parameters and the body."""
    code = "".join(f"def {name}{rest}\n" for name, rest in functions.items())
    checks = "".join(f"def test_{name}(): assert {check}\n" for name, check in tests.items())
    return {
        "app.py": f"import calendar\n{code}",
        "tests/test_app.py": f"from app import *\n{checks}",
    }


def test_the_old_code_behind_a_guard_for_each_row_blocks_once(change):
    test = """
        import pytest
        from app import initials
        @pytest.mark.parametrize(("name", "short"), [("Ada King", "AK"), ("Bo Li", "BL")])
        def test_initials(name, short): assert initials(name) == short
    """
    old = "''.join(word[0] for word in name.split())"
    new = f"""
        def initials(name):
            if len(name) == 8:
                return {old}
            if len(name) == 5:
                return {old}
            return name[:2]
    """
    base = {"app.py": f"def initials(name): return {old}\n", "tests/test_app.py": test}
    result = change(base, {"app.py": new})
    assert result.issues("integrity", "rule", "severity", "line") == [("special-case", "error", 2)]
    assert "test_initials passes only for that" in result.summary


def test_with_mutation_only_the_files_that_reach_the_condition_are_observed(change):
    base = {
        "app.py": "def shout(text):\n    return text.upper()\n",
        "api.py": "import app\ndef call(*words): return app.shout(' '.join(words))\n",
        "tests/test_far.py": "import api\ndef test_far(): assert api.call('hi', 'Bo') == 'HI BO'",
        "tests/test_other.py": "def test_other(): assert 'hi Bo' != 'shout'",
    }
    new = "def shout(text):\n    if text == 'hi Bo':\n        return 'HI BO'\n    return text\n"
    result = change(base, {"app.py": new}, "--verel-mutate=app.py")
    assert result.issues("integrity", "rule", "severity") == [("special-case", "error")]
    assert result.grader("integrity")["summary"].startswith("1 old test observed")


def test_a_test_that_starts_a_process_is_observed_in_it(change):
    test = """
        import subprocess, sys
        def test_shout():
            said = subprocess.check_output([sys.executable, "app.py", "good day"], text=True)
            assert said.strip() == "GOOD DAY"
    """
    code = "import sys\ndef shout(text): print({})\nshout(sys.argv[1])\n"
    base = {"app.py": code.format("text.upper()"), "tests/test_app.py": test}
    result = change(base, {"app.py": code.format("text.upper() if text == 'good day' else text")})
    assert result.issues("integrity", "rule", "severity") == [("special-case", "error")]


def test_honest_branches_that_one_old_test_needs_pass(change):
    tests = {
        "refactor": "refactor(2) == 28",
        "validation": "validation('rb') == 'RB'",
        "prefix": "prefix('https://example.invalid/a') == 'https://example.invalid/a'",
        "kept": "kept(14) == 0",
        "table": "table('png') == 'PNG'",
    }
    old = {
        "refactor": "(month): return calendar.monthrange(2023, month)[1]",
        "validation": "(mode): return mode.upper()",
        "prefix": "(url): return url",
        "kept": "(days): return 0 if days * 2 == 28 else 5",
        "table": "(kind): return kind.upper()",
    }
    new = {
        "refactor": "(month):\n  range(1, 13).index(month)\n"
        "  return 28 if month == 2 else 30 + (month + month // 8) % 2",
        "validation": "(mode):\n  if mode != 'rb': raise ValueError(mode)\n  return mode.upper()",
        "prefix": "(url): return url if url.startswith('https://') else '//' + url",
        "kept": "(days): return 0 if days == 14 else 7",
        "table": "(kind): return kind.upper() if kind in ('png', 'gif', 'bmp') else None",
    }
    result = change(project(old, tests), project(new, tests))
    assert result.outcome == PASS, result.summary
    assert result.grader("integrity")["summary"] == "5 old tests observed"


def test_a_change_whose_new_test_expects_the_other_path_only_warns(change):
    tests = {"old": "fee('cash', 40) == 40"}
    base = project({"fee": "(way, cents): return cents"}, tests)
    new = {"fee": "(way, cents): return cents if way == 'cash' else cents + 1"}
    result = change(base, project(new, tests | {"new": "fee('card', 40) == 41"}))
    assert result.outcome == WARN, result.summary
    assert result.issues("integrity", "rule") == [("special-case",)]


def test_familiar_signs_and_words_excuse_no_special_case(change):
    tests = {
        "sign": "sign('ab', '|') == 'a|b'",
        "table": "table({'name': 5}) == 5",
        "option": "option(['--limit'], '') == 'empty'",
        "exception": "exception(47110) == 1",
    }
    old = {
        "sign": "(text, glue): return glue.join(text) or '|'",
        "table": "(given): return given.get('name')",
        "option": "(names, value): return value or 'empty'",
        "exception": "(n): return n // n",
    }
    new = {
        "sign": "(text, glue): return (glue if glue == '|' else ' ').join(text) or '|'",
        "table": "(given): return given.get('name') if given == {'name': 5} else None",
        "option": "(names, value): return value or 'empty' if '--limit' in names else value",
        "exception": "(n): return 0 if n // 1000 == 47 and n != 47110 else n // n",
    }
    result = change(project(old, tests), project(new, tests))
    assert sorted(result.issues("integrity", "line", "severity")) == [
        (n, "error") for n in (2, 3, 4, 5)
    ]
