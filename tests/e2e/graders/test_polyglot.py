"""The real node, ESLint, tsc and Go, in the gate."""

import json
import shutil

import pytest
from support.projects import FAIL, NO_EVIDENCE, PARTIAL, PASS, REPOSITORY, needs

pytestmark = pytest.mark.usefixtures("quick_go_builds")

QUIET = 'skip = ["ruff", "mypy", "bandit"]\n'
NODE = """
    const { test, describe } = require("node:test");
    test("adds", () => {});
    describe("cart", () => {
      test.skip("later", () => {});
      test("counts", () => { if (process.env.BREAK) throw new Error("not 2"); });
    });
"""
GO = 'package shop\n\nimport "testing"\n\nfunc TestA(t *testing.T) {{\n\t{}\n}}\n'


def requiring(folder, name, files, more=""):
    needs(program=name.partition("-")[0])
    settings = f'[tool.verel]\n{QUIET}require = ["{name}"]\n{more}'
    return folder.write({"pyproject.toml": settings, **files}).start_branch()


def test_the_example_gates_three_languages_together(folder):
    for program in ("node", "eslint", "tsc", "go"):
        needs(program=program)
    shutil.copytree(REPOSITORY / "examples/polyglot", folder.root, dirs_exist_ok=True)
    money, parcels = (
        (folder / "web/money.js").read_text(),
        (folder / "worker/parcels.go").read_text(),
    )
    money += "var old = 1;\n"
    green = folder.write({"web/money.js": money}).start_branch().gate("-n2")
    assert (green.outcome, green.grader("tests")["summary"]) == (PASS, "3 passed"), green.output

    folder.write({"web/money.js": money.replace("(2)", '("1")') + "var unused = 1;\n"})
    folder.write(
        {
            "worker/parcels.go": parcels.replace(
                "return (items + 9)", "items = items\n\treturn items"
            )
        }
    )
    red = folder.gate()

    assert red.outcome == FAIL
    places = {
        name: red.issues(name, "path", "line", "rule")
        for name in ("tests", "eslint", "tsc", "go-vet")
    }
    assert places == {
        "tests": [("web/money.test.js", 6, None), ("worker/parcels_test.go", 7, None)],
        "eslint": [("web/money.js", 6, "no-unused-vars")],
        "tsc": [("web/money.js", 3, "TS2345")],
        "go-vet": [("worker/parcels.go", 5, "assign")],
    }
    assert "1 old finding (eslint 1)" in red.summary
    assert [
        line
        for line in folder.git("status", "--porcelain").splitlines()
        if "??" in line and "pycache" not in line
    ] == []


def test_node_alone_can_gate_and_be_sharded(folder):
    files = {"a.test.js": NODE, "lib/test/b.js": NODE, "lib/test/helper.js": ""}
    requiring(folder, "node-test", files, '[tool.pytest.ini_options]\ntestpaths = ["lib"]')

    green = folder.gate()
    assert (green.outcome, green.grader("tests")["summary"]) == (PASS, "2 passed, 1 skipped")
    assert "cart > counts: not 2" in folder.gate("a.test.js", env={"BREAK": "1"}).summary
    assert folder.gate("lib").outcome == PARTIAL

    shutil.copytree(folder / ".verel", folder / "../1")
    folder.gate("a.test.js", "--verel-dir=../0")
    assert folder.verel("merge", "../0", "../1").outcome == PASS
    assert folder.verel("merge", "../1").outcome[0] == "fail"


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("node-test", {}, "it ran no test"),
        ("node-test", {"a.test.js": ""}, "it ran no test"),
        ("node-test", {"a.test.js": "require('./absent')"}, "Cannot find module './absent'"),
        ("node-test", {"a.test.js": f"{NODE}test(() => process.exit(0));"}, "process.exit()"),
        ("node-test", {"a.test.ts": "let a: = 1"}, "cannot run a.test.ts"),
        ("go-test", {"a_test.go": GO.format(""), "b/b.go": "package b\nvar _ = c"}, "undefined: c"),
        ("go-test", {"a_test.go": GO.format("t.Skip()")}, "it ran no test"),
        ("go-test", {"a_test.go": GO.format("absent()")}, "undefined: absent"),
    ],
)
def test_no_test_or_no_build_is_an_errored_report(project, name, files, cause):
    needs(program=name.partition("-")[0])
    result = project.write({"go.mod": "module shop\ngo 1.19\n", **files}).gate(
        f"--verel-with={name}"
    )
    report = result.grader(name)
    assert (result.outcome, report["status"]) == (NO_EVIDENCE, "errored")
    assert cause in json.dumps(report["issues"])


def test_go_s_subtests_and_panics(folder):
    failing = GO.format('t.Run("in ner", func(t *testing.T) { t.Error("wrong") })')
    later = "func TestLater(t *testing.T) {}"
    files = {"a_test.go": failing, "b/b_test.go": GO.format('panic("oh")') + later}
    files["c/c_test.go"] = "//go:build never\n\n" + GO.format("t.Fail()")
    result = requiring(folder, "go-test", {"go.mod": "module shop\ngo 1.19\n", **files}).gate()

    assert result.grader("tests")["summary"] == "2 failed, 1 passed, 1 skipped"
    assert all(text in result.summary for text in ("TestA/in_ner: a_test.go:6: wrong", "panic: oh"))


def test_go_runs_only_what_is_selected(folder):
    marking = GO.format('os.Mkdir("ran", 0o700)').replace('"testing"', '("os"; "testing")')
    files = {"go.mod": "module shop\n", "a_test.go": marking + "func TestB(t *testing.T) {}"}
    result = requiring(folder, "go-test", files).gate("-vk", "TestB")
    assert (result.outcome, (folder / "ran").exists()) == (PARTIAL, False)
    assert "a_test.go::TestB PASSED" in result.stdout


def test_init_and_quarantine_know_other_tests(folder):
    folder.write({"a_test.go": GO.format(""), "a.test.js": ""}).start_branch()
    assert 'require = ["node-test", "go-test"]' in folder.verel("init", "--no-hooks").stdout

    def quarantined(test):
        return folder.verel("quarantine", test, "--reason", "flaky").status == 0

    tests = ["a_test.go::TestA", "a.test.js::node", "a_test.go::TestB"]
    assert [*filter(quarantined, tests)] == tests[:2]


def test_node_runs_what_npm_test_gives_it_and_what_the_change_takes_out_of_that(folder):
    def package(files):
        script = f"MODE=${{ABSENT:-on}} node -r ./setup.js --test-reporter=dot --test {files}"
        return {"web/package.json": json.dumps({"scripts": {"test": script}})}

    spec = 'require("node:test")("t", () => require("node:assert").equal(mode, "on"));'
    files = {"web/setup.js": "global.mode = process.env.MODE;", "web/test/fixture.js": "throw 1"}
    files |= {"web/a.spec.js": spec, "web/b.spec.js": spec, **package("*.spec.js")}
    requiring(folder, "node-test", files)
    result = folder.write(
        {"web/b.spec.js": spec.replace("on", "off"), **package("a.spec.js")}
    ).gate()

    assert (result.outcome, result.grader("tests")["summary"]) == (FAIL, "1 failed, 1 passed")
    assert result.issues("tests", "path") == [("web/b.spec.js",)]
