# `clouds.json` is Terraform 1.15's plan of this, made offline, with the providers' host cut from their names.
# The state before it held `terraform_data.gone`, and `terraform_data.db` with another trigger.
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "dummy-access"
  secret_key                  = "dummy-secret"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
provider "google" {
  project      = "shop"
  access_token = "dummy-token"
}

resource "terraform_data" "db" { triggers_replace = 2 }

resource "aws_sqs_queue" "jobs" {}
resource "aws_security_group" "bare" {}
resource "aws_iam_policy" "later" {
  policy = jsonencode({ Statement = [{ Effect = "Allow", Action = "sqs:SendMessage", Resource = aws_sqs_queue.jobs.arn }] })
}
resource "aws_iam_user_policy" "all_but" {
  user   = "ci"
  policy = jsonencode({ Statement = [{ Sid = sensitive("dummysid"), Effect = "Allow", NotAction = "iam:*", Resource = "arn:aws:s3:::dummy-bucket" }] })
}
resource "aws_vpc_security_group_ingress_rule" "all" {
  security_group_id = aws_security_group.bare.id
  ip_protocol       = "-1"
  cidr_ipv6         = "::/0"
}

resource "google_service_account" "app" { account_id = "shop-app" }
resource "google_project_iam_member" "viewer" {
  project = "shop"
  role    = "roles/viewer"
  member  = google_service_account.app.member
}
resource "google_project_iam_member" "owner" {
  project = "shop"
  role    = "roles/owner"
  member  = "allUsers"
}
resource "google_compute_firewall" "ssh" {
  name          = "ssh"
  network       = "default"
  source_ranges = ["0.0.0.0/0"]
  allow {
    protocol = "tcp"
    ports    = ["443", "22"]
  }
}

resource "kubernetes_cluster_role_v1" "all" {
  metadata { name = "all" }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["*"]
  }
}
