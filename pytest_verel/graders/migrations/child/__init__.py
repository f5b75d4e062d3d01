"""This runs in the project's interpreter, so it has only that project's packages."""
