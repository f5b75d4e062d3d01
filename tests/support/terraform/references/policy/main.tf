resource "aws_iam_policy" "own" { policy = jsonencode({ Statement = [] }) }
output "arn" { value = aws_iam_policy.own.arn }
