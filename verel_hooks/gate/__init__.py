"""Run the gate from outside a session, and read its verdict."""
