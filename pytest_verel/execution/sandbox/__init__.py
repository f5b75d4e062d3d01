"""The one sandbox, for all code that we do not trust: bubblewrap, or an explicit opt-out."""
