variable "arn" {}
resource "aws_iam_user_policy_attachment" "given" {
  user       = "ci"
  policy_arn = var.arn
}
