"""`iac`: dangerous permissions in Terraform or OpenTofu plans and Kubernetes manifests. Offline.

A finding names a resource and a rule, and never a value: a plan holds its secrets in plain text.
"""
