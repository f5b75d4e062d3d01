"""checkov and trivy. Each real run takes seconds, so one test checks many things."""

import json
import select
import socket

import pytest
from support.projects import Project, found, needs

from pytest_verel.graders.registry import BUILT_IN


def volume(name, comment=""):
    return f'resource "aws_ebs_volume" "{name}" {{\n  {comment}\n}}\n'


BROKEN = {"bad/x.tf": 'resource "a" {{\n', "k8s/bad.yaml": "apiVersion: v1\nkind: [Pod\n"}
UNPARSED = [("bad/x.tf", None, "unparsed"), ("k8s/bad.yaml", None, "unparsed")]


@pytest.fixture
def proxy():
    """The variables that would send every download to a socket of ours, which must stay idle."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield {"https_proxy": address, "HTTPS_PROXY": address, "no_proxy": "", "NO_PROXY": ""}
        assert select.select([server], [], [], 0)[0] == []


def test_checkov(folder, proxy):
    needs(program="checkov")
    settings = """
        quiet: true
        directory: [., k8s]
        framework: [terraform]
        check: [CKV_AWS_3, CKV_AWS_189]
        soft-fail-on: CKV_AWS_18*
        skip-path: [skipped]
        output: sarif
        output-file-path: reports
        download-external-modules: true
    """
    module = 'module "far" { source = "example/far/aws" }\n'
    folder.write({".checkov.yaml": settings, "main.tf": volume("old")}).start_branch()
    skipped = {f"skipped/{path}": text for path, text in BROKEN.items()}
    silenced = volume("silenced", "#checkov:skip=CKV_AWS_3:scratch space")
    folder.write(
        {"main.tf": silenced + volume("new") + volume("old") + module, **BROKEN, **skipped}
    )
    before = folder.git("status", "--short")
    report = folder.grade(BUILT_IN["checkov"], env=proxy | {"BC_API_KEY": "unused"})

    assert {(i.path, i.line, i.rule, i.severity) for i in report.issues if i.new} == {
        *((*each, "error") for each in UNPARSED),
        ("main.tf", 1, "CKV_AWS_189", "warning"),
        ("main.tf", 2, "narrow-suppression", "warning"),
        ("main.tf", 4, "CKV_AWS_189", "warning"),
        ("main.tf", 4, "CKV_AWS_3", "error"),
    }
    assert {line for _, line, _ in found(report, new=False)} == {7}
    assert folder.git("status", "--short") == before


def test_trivy(folder, proxy):
    needs(program="trivy")
    files = {
        "tox.ini": "[testenv]\ncommands = trivy -q conf --skip-dirs skipped -o report.txt .",
        ".trivyignore": "AVD-AWS-0027\n",
        "main.tf": volume("old"),
    }
    folder.write(files).start_branch()
    module = 'module "far" { source = "example/far/aws" }\n'
    text = f"{volume('new')}{volume('old')}{module}#trivy:ignore:*\n{volume('silenced')}"
    folder.write({"main.tf": text, "skipped/a.tf": volume("a"), "clean/a.tf": "", **BROKEN})
    before = folder.git("status", "--short")
    report = folder.grade(BUILT_IN["trivy"], env=proxy)

    assert {(i.path, i.line, i.rule, i.severity) for i in report.issues if i.new} == {
        *((*each, "error") for each in UNPARSED),
        ("main.tf", 1, "AWS-0026", "error"),
        ("main.tf", 7, "module-not-checked", "warning"),
        ("main.tf", 8, "blanket-suppression", "error"),
    }
    assert found(report, new=False) == [("main.tf", 4, "AWS-0026")]
    assert folder.git("status", "--short") == before


def broken_install(tmp_path, name, script):
    text = f'#!/bin/sh\n[ "$1" = --version ] && echo 1.2.3 && exit\n{script}\n'
    (Project(tmp_path / "bin").write({name: text}) / name).chmod(0o755)
    return {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}


NOTHING = json.dumps({"parsing_errors": 0, "checkov_version": "1.2.3"})


@pytest.mark.parametrize("name", ["checkov", "trivy"])
@pytest.mark.parametrize("script", ["", "echo '{\"a\"'", "exit 1", f"echo '{NOTHING}'"])
def test_no_result_is_no_pass(folder, tmp_path, name, script):
    env = broken_install(tmp_path, name, script)
    report = folder.write({"main.tf": volume("a")}).grade(BUILT_IN[name], env=env)
    assert (report.status, report.verdict) == ("errored", "fail")


def test_pip_is_not_advised_for_trivy(folder):
    report = folder.write({"main.tf": ""}).grade(BUILT_IN["trivy"], env={"PATH": ""})
    assert report.summary == "trivy is not installed: run `brew install trivy`"
