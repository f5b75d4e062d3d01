"""Does a value from outside a function go into a query or a shell command?

bandit looks at one expression at a time, so it misses a query that is built in steps, and cannot
tell a parameter from a constant. `statements` and `expressions` follow `values` through one
module, `sinks` says where text is run, and `rating` applies the answer to bandit's findings.
"""
