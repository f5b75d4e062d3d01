# `plan.json` is Terraform's plan of this, made offline, with the providers' host cut from their names.
# The state before it held `aws_db_instance.gone` and `aws_s3_bucket_public_access_block.gone`.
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

resource "aws_db_instance" "it" {
  for_each            = { public = true, private = false }
  instance_class      = "db.t3.micro"
  publicly_accessible = each.value
}
resource "aws_rds_cluster_instance" "plain" {
  cluster_identifier = "orders"
  engine             = "aurora-postgresql"
  instance_class     = "db.t3.medium"
}
resource "aws_s3_bucket" "plain" {}
resource "aws_s3_object" "plain" {
  bucket = aws_s3_bucket.plain.id
  key    = "a"
}
resource "aws_s3_bucket_public_access_block" "loose" {
  bucket                  = aws_s3_bucket.plain.id
  block_public_acls       = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}
resource "google_storage_bucket" "plain" {
  name     = "shop-files"
  location = "EU"
}
resource "google_storage_bucket_acl" "public" {
  bucket         = google_storage_bucket.plain.name
  predefined_acl = "publicRead"
}
resource "google_sql_database_instance" "plain" {
  database_version = "POSTGRES_16"
  settings { tier = "db-f1-micro" }
}
resource "kubernetes_deployment_v1" "it" {
  for_each = { root = true, plain = false }
  metadata { name = each.key }
  spec {
    template {
      metadata { annotations = { bucket = aws_s3_bucket.plain.id } }
      spec {
        host_pid = each.value
        container {
          name = "web"
          port { container_port = 80 }
          liveness_probe {
            http_get { port = 80 }
          }
          security_context { privileged = each.value }
        }
      }
    }
  }
}
