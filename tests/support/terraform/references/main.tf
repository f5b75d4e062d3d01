# `plan.json` is Terraform 1.15's plan of this, made offline, with the providers' host cut from their names.
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "dummy-access"
  secret_key                  = "dummy-secret"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

resource "terraform_data" "later" {}

module "policy" { source = "./policy" }
module "user" {
  source = "./user"
  arn    = module.policy.arn
}
module "other_user" {
  source = "./user"
  arn    = terraform_data.later.id
}

resource "aws_iam_policy" "each" {
  for_each = toset(["a"])
  policy   = jsonencode({ Statement = [] })
}
resource "aws_iam_user_policy_attachment" "by_key" {
  for_each   = toset(["a"])
  user       = "ci"
  policy_arn = aws_iam_policy.each[each.key].arn
}
resource "aws_iam_user_policy_attachment" "by_value" {
  for_each   = aws_iam_policy.each
  user       = "ci"
  policy_arn = each.value.arn
}

resource "aws_security_group" "bare" {}
resource "aws_security_group" "dynamic" {
  dynamic "ingress" {
    for_each = split(",", terraform_data.later.id)
    content {
      from_port   = 22
      to_port     = 22
      protocol    = "tcp"
      cidr_blocks = [ingress.value]
    }
  }
}
