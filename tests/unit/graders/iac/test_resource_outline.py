"""Which resource a scanner's finding is about."""

import pytest

from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.iac.scanner import finding

BUCKET = 'resource "aws_s3_bucket" "logs" {\n  acl = "public-read"\n}\n'
USER = 'module "app" {\n  bucket = aws_s3_bucket.logs.id\n}\n'


@pytest.mark.parametrize(
    ("now", "has_left"),
    [(USER, True), (BUCKET, False), (BUCKET.replace(" ", "  ").replace("\n", "\r\n"), False)],
)
def test_a_terraform_block_has_left_its_file_when_it_is_not_declared_there(folder, now, has_left):
    issue = finding("CKV_AWS_20", "It is public", "main.tf", 5, fails=True)
    old = FindingContext(folder.write({"main.tf": USER + BUCKET}).root).in_context(issue)
    assert FindingContext(folder.write({"main.tf": now}).root).lacks(old) == has_left
