"""One module per command. Each is thin over `verel_hooks.api`."""
