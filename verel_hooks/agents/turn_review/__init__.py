"""A second model reviews each turn, and its finding stands until a review finds nothing.

`hooks.py` serves the prompt and stop hooks, and `python_api.py` the commands. Both read the turn
with `transcript.py`, which knows each agent's log from `log_formats.py`. `excerpt.py` makes it fit
for a model, `asking.py` asks, and `state.py` keeps the finding.
"""

from verel_hooks.agents.turn_review.hooks import review_turn, standing_notice

__all__ = ["review_turn", "standing_notice"]
