"""Tell the agent's own work from everybody else's.

`starting_point` keeps the project as it would be without the agent's work, as a git tree, which the
gate takes as its base. `pulled_commits` adds the commits that others made, and `last_seen` shows
what the person edited between turns. `old_failures` finds the tests that fail there too.
"""
