"""`review`: a second model's opinion of the change. It has no tools, and can only warn."""
