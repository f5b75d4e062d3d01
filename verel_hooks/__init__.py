"""The gate from outside a pytest session. `verel_hooks.api` is the only public module."""
