# `plan.json` is Terraform 1.15's plan of this, made offline, with the providers' host cut from their names.
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "dummy-access"
  secret_key                  = "dummy-secret"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

module "network" {
  source = "./modules/network"
}

resource "aws_iam_role" "app" {
  name = "app"
  assume_role_policy = jsonencode({
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "uploads" {
  policy = jsonencode({
    Statement = [{ Effect = "Allow", Action = "s3:*", Resource = "arn:aws:s3:::uploads/*" }]
  })
}

resource "aws_iam_role_policy_attachment" "uploads" {
  role       = aws_iam_role.app.name
  policy_arn = aws_iam_policy.uploads.arn
}
