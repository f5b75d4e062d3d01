"""What a plan destroys."""

import json

import pytest
from support.iac import graded

BLOCK = "aws_s3_bucket_public_access_block", {"bucket": "a", "block_public_acls": True}


def change(kind, before, actions=("delete",), after=None):
    facts = {"actions": actions, "before": before, "after": after}
    return {"address": f"{kind}.it", "type": kind, "change": facts}


def issues(folder, *changes):
    return graded(folder, json.dumps({"resource_changes": changes})).issues


def blocking(folder, *changes):
    return [issue.rule for issue in issues(folder, *changes) if issue.severity == "error"]


@pytest.mark.parametrize(
    "kind",
    [
        *("aws_db_instance", "aws_rds_cluster", "aws_s3_bucket", "aws_ebs_volume", "aws_kms_key"),
        *("aws_efs_file_system", "google_sql_database_instance", "google_bigquery_dataset"),
        *("google_compute_disk", "azurerm_storage_account", "azurerm_postgresql_flexible_server"),
        *("kubernetes_persistent_volume_claim_v1", "digitalocean_database_cluster"),
        *("aws_db_snapshot_copy", "aws_backup_logically_air_gapped_vault", "aws_kms_replica_key"),
        *(
            "aws_timestreaminfluxdb_db_cluster",
            "google_backup_dr_backup_vault",
            "github_repository",
        ),
    ],
)
def test_destroying_or_replacing_data_blocks(folder, kind):
    for actions in (["delete"], ["delete", "create"], ["create", "delete"]):
        assert blocking(folder, change(kind, {"id": "a"}, actions)) == ["data-loss"]
    assert issues(folder, change(kind, {"id": "a"}, ["forget"])) == []


@pytest.mark.parametrize(
    ("kind", "before"),
    [
        *((kind, {}) for kind in ("aws_rds_cluster_instance", "aws_db_subnet_group")),
        *((kind, {}) for kind in ("aws_s3_bucket_versioning", "aws_volume_attachment")),
        *((kind, {}) for kind in ("google_compute_attached_disk", "aws_route_table")),
        ("aws_datasync_location_fsx_lustre_file_system", {}),
        ("azurerm_data_factory_linked_service_azure_sql_database", {}),
        ("google_project_usage_export_bucket", {}),
        ("aws_neptune_cluster_instance", {"skip_final_snapshot": False}),
        ("aws_cloudwatch_log_group", {"skip_destroy": True}),
        ("google_bigquery_table", {"view": [{"query": "SELECT 1"}]}),
        ("kubernetes_manifest", {"manifest": {"kind": "ConfigMap"}}),
    ],
)
def test_other_removals_are_only_listed(folder, kind, before):
    (issue,) = issues(folder, change(kind, before))
    assert (issue.rule, issue.severity) == ("destroyed", "info")


def test_a_claim_inside_a_terraform_resource_holds_data(folder):
    claim = {"yaml_body": "kind: PersistentVolumeClaim"}
    assert blocking(folder, change("kubectl_manifest", claim)) == ["data-loss"]


def test_a_waiver_would_cover_no_other_database_at_that_address(folder):
    def fingerprint(**before):
        return issues(folder, change("aws_db_instance", before))[0].fingerprint

    assert fingerprint(id="db-1", allocated_storage=20) == fingerprint(id="db-1")
    assert fingerprint(id="db-1") != fingerprint(id="db-2")


def test_a_public_access_block_may_go_only_with_its_bucket(folder):
    def bucket(name):
        return change("aws_s3_bucket", {"id": name})

    assert blocking(folder, change(*BLOCK), bucket("a")) == ["data-loss"]
    assert blocking(folder, change(*BLOCK), bucket("b")) == ["aws-public-access-block", "data-loss"]


@pytest.mark.parametrize(("bucket", "rules"), [("a", []), ("b", ["aws-public-access-block"])])
def test_a_block_that_is_replaced_must_stay_on_its_bucket(folder, bucket, rules):
    switches = "block_public_acls block_public_policy ignore_public_acls restrict_public_buckets"
    after = {"bucket": bucket, **dict.fromkeys(switches.split(), True)}
    assert blocking(folder, change(*BLOCK, ["delete", "create"], after)) == rules
