"""One module per command. Each parses and prints, around the work that `verel_hooks.api` does."""
