"""`iac`. The plans that are made here, Azure's among them, are written from the format."""

import json

import pytest
from support.iac import CLOUDS, ROLE, findings, graded, plan_of
from support.projects import REPOSITORY

from pytest_verel.graders.iac.engine import rules


def allowing(action, resource="*", **more):
    statement = {"Effect": "Allow", "Action": action, "Resource": resource, **more}
    return {"policy": json.dumps({"Statement": [statement]})}


@pytest.mark.parametrize("rule", [*rules(), *rules("removals")], ids=lambda rule: rule.id)
def test_each_rule_has_a_failing_and_a_passing_example(rule):
    def verdicts(example):
        ((kind, values),) = example.items()
        before = rule.passes.get(kind)  # for a rule about a change
        return [found.is_certain for found in rule.violations(kind, values, before)]

    assert (verdicts(rule.fails), verdicts(rule.passes)) == ([True], [])
    assert f"`{rule.id}`" in (REPOSITORY / "docs/more-graders/infrastructure.md").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-8-sig"])
def test_a_real_plan(folder, encoding):
    report = graded(folder, CLOUDS.encode(encoding))

    assert findings(report) == {
        ("aws_iam_policy.later", "known-after-apply"),
        ("aws_iam_user_policy.all_but", "aws-not-action"),
        ("aws_vpc_security_group_ingress_rule.all", "aws-open-ingress"),
        ("google_compute_firewall.ssh", "gcp-open-ingress"),
        ("google_project_iam_member.owner", "gcp-admin-grant"),
        ("google_project_iam_member.owner", "gcp-public-principal"),
        ("kubernetes_cluster_role_v1.all", "k8s-wildcard-rbac"),
        ("terraform_data.db", "replaced"),
        ("terraform_data.gone", "destroyed"),
    }
    assert report.notes == [
        "to be destroyed: terraform_data.gone",
        "to be replaced: terraform_data.db",
    ]


def test_a_real_plan_of_data_and_pods_has_no_false_alarm(folder):
    report = graded(folder, (REPOSITORY / "tests/support/terraform/data/plan.json").read_text())
    assert findings(report) == {
        ('aws_db_instance.it["public"]', "aws-public-database"),
        ("aws_db_instance.gone", "data-loss"),
        ("aws_s3_bucket_public_access_block.loose", "aws-public-access-block"),
        ("aws_s3_bucket_public_access_block.gone", "aws-public-access-block"),
        ("google_storage_bucket_acl.public", "gcp-public-acl"),
        ('kubernetes_deployment_v1.it["root"]', "k8s-privileged"),
        ('kubernetes_deployment_v1.it["root"]', "k8s-host-namespace"),
    }


def test_a_name_that_is_not_yet_known_is_followed_to_its_origin(folder):
    report = graded(
        folder, (REPOSITORY / "tests/support/terraform/references/plan.json").read_text()
    )
    assert findings(report) == {
        ("aws_security_group.dynamic", "known-after-apply"),
        ("module.other_user.aws_iam_user_policy_attachment.given", "known-after-apply"),
    }


def test_what_a_provider_fills_in_or_one_vault_is_no_unknown_grant(folder):
    def closed(kind, after, unknown, written):
        return bool(findings(graded(folder, plan_of(kind, after, None, unknown, written))))

    database = "google_sql_database_instance", {"settings": [{}]}
    unknown = {"settings": [{"ip_configuration": True}]}
    assert not closed(*database, unknown, {"settings": [{"tier": {}}]})
    assert closed(*database, unknown, {"settings": [{"ip_configuration": [{}]}]})

    reader = "azurerm_role_assignment", {"role_definition_name": "Key Vault Secrets User"}
    for origin, is_closed in {"azurerm_key_vault": False, "azurerm_resource_group": True}.items():
        written = {"scope": {"references": [f"{origin}.a.id", f"{origin}.a"]}}
        assert closed(*reader, {"scope": True}, written) == is_closed


@pytest.mark.parametrize(
    ("written", "fails"),
    [
        ({"references": ["var.public"]}, False),
        ({"references": ["count.index"]}, False),
        ({"constant_value": None}, False),
        ({"references": ["local.public"]}, True),
        ({"references": ["var.public", "data.external.a.result"]}, True),
        ({}, True),
    ],
)
def test_a_switch_that_is_set_to_null_is_left_to_the_provider(folder, written, fails):
    name = "publicly_accessible"
    plan = plan_of("aws_rds_cluster_instance", {}, None, {name: True}, {name: written})
    assert bool(findings(graded(folder, plan))) == fails


BLOCK = dict.fromkeys(
    ["block_public_acls", "block_public_policy", "ignore_public_acls", "restrict_public_buckets"],
    True,
)


def test_each_switch_of_a_public_access_block_is_debt_by_itself(folder):
    def loosens(before, after):
        old, new = (BLOCK | dict.fromkeys(off, False) for off in (before, after))
        return bool(
            findings(graded(folder, plan_of("aws_s3_bucket_public_access_block", new, old)))
        )

    first, second, *_ = BLOCK
    assert all(loosens([], [switch]) for switch in BLOCK)
    assert loosens([first], [first, second])
    assert not loosens([first, second], [first])


@pytest.mark.parametrize(
    ("before", "is_written", "fails"),
    [(None, False, False), (None, True, True), (False, False, True), (True, True, False)],
)
def test_azure_s_default_counts_once_it_is_chosen(folder, before, is_written, fails):
    name = "allow_nested_items_to_be_public"
    written = {name if is_written else "name": {}}
    plan = plan_of("azurerm_storage_account", {name: True}, {name: before}, None, written)
    assert bool(findings(graded(folder, plan))) == fails


def test_a_bucket_that_never_prevented_public_access_passes(folder):
    bucket = {"public_access_prevention": "inherited"}
    assert findings(graded(folder, plan_of("google_storage_bucket", bucket))) == set()


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"kind: Secret\n---\n\n{ROLE}", 6),
        ("kind: Role\r\nrules:\r\n- verbs: [get]\r\n- verbs: ['*']".encode("utf-8-sig"), 4),
        (
            "kind: List\nitems:\n- kind: A\n- {kind: RoleBinding, roleRef: {name: cluster-admin}}",
            4,
        ),
        ("kind: Pod\nx: &x\n  hostPID: true\nspec:\n  <<: *x", 3),
        ("kind: Pod\nspec:\n  hostPID: false\n  hostPID: true", 4),
        ('[{"kind": "Pod",\n\t"a": "\x7f\u2028\\/",\n\t"spec": {\n"hostPID":true}}]', 4),
    ],
)
def test_a_finding_in_a_manifest_has_its_line(folder, text, line):
    assert [issue.line for issue in graded(folder, text, "manifests").issues] == [line]


def test_a_line_changes_no_fingerprint_that_a_released_waiver_names(folder):
    assert [issue.fingerprint for issue in graded(folder, ROLE, "manifests").issues] == [
        "a27c06e3dae28318"
    ]


def balancer(annotations):
    spec = {"type": "LoadBalancer", "ports": [{"port": 22}]}
    return {"manifest": {"kind": "Service", "metadata": {"annotations": annotations}, "spec": spec}}


ANY_ACCOUNT = {"ArnLike": {"aws:PrincipalArn": "arn:aws:iam::*:role/app"}}


@pytest.mark.parametrize(
    ("kind", "values", "rule"),
    [
        ("aws_iam_policy", allowing("s3:GetObject", "arn:aws:s3:::*/*"), "aws-wildcard-resource"),
        (
            "aws_iam_policy",
            allowing("kms:Decrypt", "arn:aws:kms:a:1:key/*"),
            "aws-wildcard-resource",
        ),
        ("aws_iam_policy", allowing("s3:GetObject", "arn:aws:s3:::table/*"), None),
        ("aws_iam_policy", allowing(["logs:PutLogEvents", "ssmmessages:*"]), None),
        (
            "aws_sqs_queue",
            allowing("sqs:SendMessage", Principal="*", Condition=ANY_ACCOUNT),
            "aws-public-principal",
        ),
        ("aws_lambda_function_url", {"authorization_type": "NONE"}, "aws-public-function"),
        ("kubectl_manifest", {"yaml_body": ROLE}, "k8s-wildcard-rbac"),
        (
            "kubernetes_manifest",
            balancer({"a/load-balancer-internal": "false"}),
            "k8s-open-ingress",
        ),
        ("kubernetes_manifest", balancer({"team": "tools-internal"}), "k8s-open-ingress"),
        ("kubernetes_manifest", balancer({"a/load-balancer-internal": "true"}), None),
    ],
)
def test_other_spellings(folder, kind, values, rule):
    assert findings(graded(folder, plan_of(kind, values))) == ({("it", rule)} if rule else set())


@pytest.mark.parametrize(
    ("kind", "old", "wider"),
    [
        ("aws_iam_policy", allowing("s3:*", "a"), allowing("s3:*", ["a", "b"])),
        ("aws_iam_policy", allowing("s3:*", "a", Condition=ANY_ACCOUNT), allowing("s3:*", "a")),
        ("aws_iam_policy_attachment", {"policy_arn": ":policy/IAMFullAccess"}, {"users": ["b"]}),
        ("google_project_iam_binding", {"role": "roles/owner"}, {"members": ["user:b"]}),
        ("google_storage_bucket_iam_member", {"member": "allUsers"}, {"role": "roles/other"}),
        ("azurerm_role_assignment", {"role_definition_name": "Owner"}, {"scope": "/"}),
        ("RoleBinding", {"roleRef": {"name": "cluster-admin"}}, {"subjects": [{"name": "b"}]}),
    ],
)
def test_debt_outlasts_a_new_tag_but_no_wider_grant(folder, kind, old, wider):
    assert findings(graded(folder, plan_of(kind, old | {"tags": {"a": "b"}}, old))) == set()
    assert findings(graded(folder, plan_of(kind, old | wider, old)))


def test_what_a_resource_already_grants_is_debt(folder):
    def rule(*ports):
        return {"ingress": [{"from_port": p, "to_port": p, "cidr_blocks": ["::/0"]} for p in ports]}

    assert findings(graded(folder, plan_of("aws_security_group", rule(22, 443), rule(22)))) == set()
    assert findings(graded(folder, plan_of("aws_security_group", rule(22, 23), rule(22))))


@pytest.mark.parametrize(
    ("kind", "after", "unknown", "is_closed"),
    [
        ("aws_iam_policy", {}, {"policy": True}, True),
        ("aws_iam_policy", {"policy": "${not json}"}, {}, True),
        (
            "aws_security_group",
            {"ingress": [{"cidr_blocks": [None]}]},
            {"ingress": [{"cidr_blocks": [True]}]},
            True,
        ),
        (
            "azurerm_role_assignment",
            {},
            {"role_definition_id": True, "role_definition_name": True},
            True,
        ),
        (
            "azurerm_role_assignment",
            {"role_definition_name": "Reader"},
            {"role_definition_id": True},
            False,
        ),
        ("aws_iam_role", {}, {"inline_policy": True, "arn": True}, False),
        ("kubernetes_manifest", {}, {"manifest": True}, True),
    ],
)
def test_a_permission_that_is_not_yet_known_fails_closed(folder, kind, after, unknown, is_closed):
    report = graded(folder, plan_of(kind, after, unknown=unknown))
    assert findings(report) == ({("it", "known-after-apply")} if is_closed else set())


@pytest.mark.parametrize(
    "text",
    [
        f"---\n# nothing\n---\nkind: Secret\ndata: {{a: !Ref b}}\n---\n{ROLE}...\n",
        "kind: List\nitems:\n- kind: RoleList\n  items: [{rules: [verbs: '*']}]",
        '{\n\t"kind": "Role", "rules": [{"resources": ["*"]}]}',
        ROLE.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_manifests_in_any_form(folder, text):
    assert findings(graded(folder, text, "manifests")) == {("Role", "k8s-wildcard-rbac")}


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("plans", "", "is not JSON"),
        ("plans", CLOUDS[:900], "is not JSON at line 1"),
        ("plans", b"PK\3\4\xff", "terraform show -json"),
        ("plans", '{"format_version": "1.0", "values": {}}', "is no plan"),
        ("plans", '{"resource_changes": null, "planned_values": {}}', "is no plan"),
        ("plans", '{"resource_changes": [{}]}', "is no whole plan"),
        ("plans", '{"resource_changes": [], "errored": true}', "planning failed"),
        ("plans", '{"resource_changes": [], "format_version": "2.0"}', "newer format"),
        ("manifests", "a: 1", "no Kubernetes object"),
        ("manifests", "password: dummy\n{{ x }}: [", "file:2 is not valid YAML. Render"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_no_pass(folder, key, content, cause):
    report = graded(folder, content, key)
    assert (report.status, cause in report.summary) == ("errored", True)
    assert "dummy" not in report.model_dump_json()
