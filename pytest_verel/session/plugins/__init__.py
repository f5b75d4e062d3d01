"""Plugins for the other pytests that the gate starts."""
