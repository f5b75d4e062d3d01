"""What heal learns from the failing tests, and which passing patches it prefers or refuses."""

import json

from support.projects import APP

from verel_hooks import api

TAX = "def vat(net):\n    return net * 20 // 100\n"
SHOP = {
    "tax.py": TAX,
    "prices.py": "from tax import vat\n\n\ndef gross(net):\n    return net + vat(net)\n",
    "tests/test_app.py": "from prices import gross\n\n\ndef test_it():\n"
    "    assert gross(1000) == 1200\n",
}
IN_THE_CALLER = ("prices.py", "+ vat(net)", "+ vat(net) * 10")


def heal(project, *edits, **options):
    """Return the result and the questions. The model answers with each edit in turn."""
    asked, keys = [], ("path", "old", "new")

    def chat(messages):
        asked.append(messages[-1]["content"])
        given = [dict(zip(keys, edit, strict=True)) for edit in edits[len(asked) - 1 : len(asked)]]
        return json.dumps({"edits": given})

    return api.heal(project.root, chat=chat, **options), asked


def test_the_model_sees_the_traceback_with_masked_values_and_what_ran(project):
    test = """
        import os, threading
        from app import connect, log

        def test_it(monkeypatch):
            monkeypatch.setenv("SHOP_TOKEN", "".join(reversed("4Zq81xKw7Lm")))
            thread = threading.Thread(target=log)
            thread.start(), thread.join()
            auth = ("ada", "open" + "sesame")
            connect(os.environ["SHOP_TOKEN"], "hunter" + "22", 40 + 2)
    """
    app = "def log():\n    return 'in a thread'\n" + "def unused(): 0\n" * 100
    app += "def connect(value, password, port):\n    alias = password\n    return {}[port]\n"
    project.write({"app.py": app, "tests/test_app.py": test}).start_branch()

    result, (asked,) = heal(project)

    for text in ("app.py:105 in connect", "port = 42", "alias = '•••'", "in a thread", "KeyError"):
        assert text in asked, result
    assert [
        text for text in ("mL7wKx18qZ4", "hunter22", "opensesame", "unused") if text in asked
    ] == []
    assert (result["usage"]["calls"], result["usage"]["prompt_tokens"] > 100) == (1, True)


def test_a_repair_inside_the_change_is_preferred_and_one_outside_is_named(
    project, shared_first_gate
):
    project.write(SHOP).configure(skip=["integrity", "mutation"]).start_branch()
    project.write({"tax.py": TAX.replace("100", "1000"), "unrelated.py": "def f(): 0\n"})

    stubborn, _ = heal(project, IN_THE_CALLER, IN_THE_CALLER, dry_run=True)
    result, asked = heal(project, IN_THE_CALLER, ("tax.py", "1000", "100"), max_rounds=1)

    assert (stubborn["files"], stubborn["left_alone"]) == (["prices.py"], ["tax.py"])
    assert "your change to tax.py" in stubborn["notes"][-1]
    assert "the settings skip mutation" in stubborn["notes"][1]
    assert (result["files"], result["left_alone"]) == (["tax.py"], [])
    assert "may only make up for a bug in the change to tax.py" in asked[1]


def test_a_patch_answers_for_its_own_branches_and_not_for_older_gaps(project):
    untested = "\n\ndef is_adult(age):\n    return age >= 18\n"
    project.write({"app.py": APP.replace("x * 2", "max(x + 2, 1)") + untested})
    branch = "if x < -7:\n        return 0\n    return max(x * 2, 1)"

    result, _ = heal(
        project, ("app.py", "return max(x + 2, 1)", branch), ("app.py", "x + 2", "x * 2")
    )

    assert [each["outcome"] for each in result["rounds"]] == ["rejected", "passed"], result
    assert "adds a branch that no test takes, at app.py:3" in result["rounds"][0]["note"]
    assert [note.partition(" when ")[0] for note in result["notes"]] == [
        "app.py:2: the tests still pass"
    ]


def test_a_missing_proof_is_mended_in_the_proof_file_alone(project, tmp_path, monkeypatch):
    """VeriPy is scripted, after its documentation."""
    verify = """
        def verify(path, workdir):
            proof = path.with_suffix(".proofs.dfy")
            is_ok = proof.exists() or "result > 0" not in path.read_text()
            failures = [{"kind": "postcondition", "region": "source", "py_line": 2}]
            status = "ok" if is_ok else "failed"
            return dict(schema="veripy-failures/1", status=status, toolchain={}, failures=failures)
    """
    project.write(
        {tmp_path / "site/veripy/__init__.py": "", tmp_path / "site/veripy/api.py": verify}
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    project.configure(verel='require = ["contracts"]', skip=["integrity"]).start_branch()
    project.write({"gcd.py": "#@ ensures result > 0\ndef gcd(): ...\n"})

    result, asked = heal(project, ("gcd.py", "> 0", ">= 0"), ("gcd.proofs.dfy", "", "lemma L() {}"))

    assert "edit nothing but gcd.proofs.dfy" in asked[0]
    assert "#@ ensures result > 0" in asked[0]
    assert "mended in gcd.proofs.dfy alone, not in gcd.py" in result["rounds"][0]["note"]
    assert (result["healed"], result["files"]) == (True, ["gcd.proofs.dfy"])
