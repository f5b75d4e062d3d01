resource "aws_security_group" "door" {
  for_each = { web = 443, ssh = 22 }

  ingress {
    from_port   = each.value
    to_port     = each.value
    protocol    = "tcp"
    cidr_blocks = ["0.0.0.0/0"]
  }
}
