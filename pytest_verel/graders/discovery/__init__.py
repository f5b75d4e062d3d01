"""Find the linters, type checkers, formatters and scanners that a project uses, and how.

Nothing is run, and what is installed plays no part, so a commit gives one answer on any machine.
`pre_commit`, `tox`, `nox` and `ci` read the commands of those files, `shell` and `make` follow
them to the programs that they start, and `invocation` sorts a tool's arguments.
`choose_tools` puts them together.
"""
