"""The gate inside a pytest session: it records tests, runs graders and gives the verdict."""
