"""`perf`: metrics against their budgets. Timing is noisy, so a miss is measured again."""
