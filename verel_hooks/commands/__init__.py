"""One module per command, with `add_arguments` and `run`. Its docstring is its line in the help."""
