"""Skills: small functions that a model writes, and that earn trust by passing cases.

Memory says which skill a name means and whether it is verified. The code itself is a file that is
named by its digest, and runs only in the sandbox.
"""
