"""check Terraform plans and Kubernetes manifests, and run checkov or trivy"""

import argparse
from pathlib import Path

from verel_hooks.commands._common import Exit, Reply, add_approve, add_base, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    add = parser.add_argument
    add("--plan", action="append", type=Path, metavar="FILE", help="from `terraform show -json`")
    add("--manifests", action="append", type=Path, metavar="PATH", help="a file or a folder")
    add_base(parser)
    add_approve(parser)
    parser.epilog = "Both are repeatable. With neither, [tool.verel.iac] says what to check."


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.gate.infrastructure import gate_iac

    plans, manifests = options.plan or [], options.manifests or []
    reply = Reply.of_signing(
        options,
        lambda: gate_iac(options.repo, plans, manifests, options.base, approve=options.approve),
    )
    reports = (each for each in reply.data["reports"] if each["status"] == "errored")
    # A scanner that cannot run on the base either only warns, and so does an advisory one.
    if reply.data["verdict"] == "fail" and (
        broken := [r for r in reports if r["verdict"] == "fail"]
    ):
        return Reply(Exit.ERROR, reply.data, broken[0]["summary"])
    return reply
