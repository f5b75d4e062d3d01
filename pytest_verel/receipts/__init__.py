"""Signed claims about a run: how they are written, and when they are believed."""
