"""`verel serve`, the one HTTP server."""
