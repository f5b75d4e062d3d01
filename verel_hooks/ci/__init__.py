"""Judge again what CI jobs have run: `verel attest` and `verel merge`."""
