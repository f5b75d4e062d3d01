"""The files and flags that `npm test` gives Node."""

import json

import pytest

from pytest_verel.graders.suites.node_files import NodeFiles

TESTS = ["a.test.js", "web/b.spec.js", "web/deep/c.spec.mjs", "pkg/d.spec.js"]
A, B, C, D = TESTS
HELPER = "test/helper.js"


@pytest.fixture
def read(folder):
    folder.write(dict.fromkeys(TESTS, 'import "node:test"') | {HELPER: "", "web/b.js": ""})

    def read(test, **more):
        scripts = {"test": test, "unit": f"node --test {B}", "t:c": f"node --test {C}", **more}
        inner = {"name": "@shop/pkg", "scripts": {"unit": "node --test *.spec.js"}}
        manifests = {"package.json": {"scripts": scripts}, "pkg/package.json": inner}
        texts = {path: json.dumps(manifest) for path, manifest in manifests.items()}
        return NodeFiles(folder.root, [*TESTS, HELPER, "web/b.js"], texts)

    return read


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("node --test", [A, HELPER]),
        ("node --test test/", [HELPER]),
        ("node --test *.test.js ./web/*.spec.js 2>&1 | tee log", [A, B]),
        ("node --test 'web/**/*.spec.{js,mjs}' > log", [B, C]),
        ('node --test "web/**/[bc].spec.?(c|m)js"', [B, C]),
        ("eslint . && cross-env A=1 c8 --all node -r ./web/b.js --test web/b.spec.js", [B]),
        ("(cd web && node --test b.spec.js) && node --test a.test.js", [A, B]),
        ("npm run -s unit -- a.test.js; yarn t:c; npm test", [A, B, C]),
        ("node --run unit", [B]),
        ("run-s 't:*'", [C]),
        ("concurrently npm:unit 'pnpm run t:c'", [B, C]),
        ("npm run unit && npm run unit --workspaces --if-present", [B, D]),
        ("npm run unit && npm -w @shop/pkg run unit", [B, D]),
        ("npm run unit && npm --prefix pkg run unit", [B, D]),
        ("glob -c 'tsx --test' 'web/**/*.spec.*'", [B, C]),
        ("node web/b.js && node pkg/d.spec.js && npm run unit", [B, D]),
        ("node --test web/gone.spec.js", ["web/gone.spec.js"]),
        ("node --test $(find web -name '*.spec.js')", [A, B, C, HELPER]),
        ("find web -name '*.spec.js' | xargs node --test", [A, B, C, HELPER]),
        ("./run-tests.sh 'open", [A, B, C, HELPER]),
    ],
)
def test_files(read, script, files):
    assert read(script).files() == {*files}


def test_the_scripts_before_and_after_count(read):
    assert read("true", pretest="npm run unit", posttest="npm run t:c").files() == {B, C}


def test_flags_and_variables_are_passed_on_but_for_those_about_the_whole_run(read, folder):
    flags = "--import ./web/b.js --test-reporter spec --test-update-snapshots --expose-gc --watch"
    found = read("export A=1 && TZ=UTC npm run x", x=f"cd web; node {flags} --test b.spec.js")
    assert found.calls(B) == [
        {
            "program": "node",
            "flags": ["--import", "./web/b.js", "--expose-gc"],
            "cwd": str(folder / "web"),
            "variables": {"A": "1", "TZ": "UTC"},
        }
    ]


def test_a_file_is_run_in_each_way_that_the_script_runs_it(read):
    calls = read("TZ=UTC npm run unit && TZ=EST npm run unit && TZ=UTC npm run unit").calls(B)
    assert [call["variables"] for call in calls] == [{"TZ": "UTC"}, {"TZ": "EST"}]
