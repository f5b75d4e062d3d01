"""The real node, ESLint, tsc and Go. What `npm audit` says is written from its format."""

import json

import pytest
from support.projects import found, needs

from pytest_verel.graders.registry import BUILT_IN

pytestmark = pytest.mark.usefixtures("quick_go_builds")


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("eslint", {}, "has no eslint.config.js"),
        ("eslint", {"eslint.config.js": "throw 1", "a.js": ""}, "no readable result"),
        ("tsc", {"tsconfig.json": '{"include": ["absent"]}'}, "TS18003"),
        ("tsc", {"tsconfig.json": "{}", "a.ts": "let a = ("}, "past a syntax error: a.ts:1"),
        ("go-vet", {"go.mod": "module a\n", "a.go": "package a\nvar x int = ''"}, "cannot build"),
    ],
)
def test_a_checker_that_checked_nothing_is_no_pass(folder, name, files, cause):
    needs(program=name.partition("-")[0])
    report = folder.write(files).grade(BUILT_IN[name])
    assert (report.status, cause in report.summary) == ("errored", True), report.summary


def test_a_missing_tool_is_named(folder):
    report = folder.write({"go.mod": ""}).grade(BUILT_IN["go-vet"], env={"PATH": ""})
    assert (report.status, report.summary) == ("errored", "go is not installed, or is not on PATH")


def test_tsc_follows_a_project_that_only_refers_to_others(folder):
    needs(program="tsc")
    root = '{"files": [], "references": [{"path": "./tsconfig.app.json"}]}'
    folder.write({"tsconfig.json": root, "tsconfig.app.json": "{}", "a.ts": "let a: number = '';"})
    assert found(folder.grade(BUILT_IN["tsc"])) == [("a.ts", 1, "TS2322")]


def test_npm_audit(folder):
    def audit(answer):
        files = {"package-lock.json": "{}", "said": json.dumps(answer)}
        folder.write(files | {"node_modules/.bin/npm": "#!/bin/sh\ncat said; exit 1"})
        (folder / "node_modules/.bin/npm").chmod(0o755)
        return folder.grade(BUILT_IN["npm-audit"])

    levels = ("critical", "high", "moderate", "low")
    via = [{"title": "A flaw", "severity": level, "url": f"advisories/{level}"} for level in levels]
    packages = {"inner": {"via": via}, "outer": {"via": ["inner"]}}
    report = audit({"auditReportVersion": 2, "vulnerabilities": packages})

    assert [issue.severity for issue in report.issues] == ["critical", "error", "warning", "info"]
    assert found(report)[0] == ("package-lock.json", None, "critical")
    assert audit({"error": {"code": "E405"}}).status == "errored"

    def severities():
        report = audit({"auditReportVersion": 2, "vulnerabilities": packages})
        return [issue.severity for issue in report.issues]

    folder.write({".npmrc": "audit-level = moderate"})
    assert severities() == ["critical", "error", "error", "info"]
    folder.write({".npmrc": "audit-level=critical\n; audit-level=low"})
    assert severities() == ["critical", "warning", "warning", "info"]


@pytest.mark.parametrize(
    ("arguments", "severities"),
    [(["--max-warnings", "1", "--quiet"], ["error"]), (["--max-warnings=2"], ["warning"])],
)
def test_a_new_warning_past_eslints_limit_is_an_error_beside_old_ones(
    folder, arguments, severities
):
    needs(program="eslint")
    rules = 'module.exports = [{rules: {"no-console": "warn", "no-var": "error"}}];'
    folder.write({"eslint.config.js": rules, "old.js": "var a; console.log(a);"}).start_branch()
    folder.write({"new.js": "console.log(1);"})
    report = folder.grade(BUILT_IN["eslint"], terms={"args": [".", *arguments]})
    assert [issue.severity for issue in report.issues if issue.new] == severities
