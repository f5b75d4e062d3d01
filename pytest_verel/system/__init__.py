"""The outside world: processes, files, git, and the change that is being judged."""
