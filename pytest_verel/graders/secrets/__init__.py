"""`secrets`: credentials that the change adds to any file.

`kingfisher.py` knows the shapes of providers' keys, and `passwords.py` judges what has no shape.
No comment or file of the project silences either, so a waiver is the one way to keep a finding.
"""
