"""What the gate remembers between runs, and what a team has decided to let pass."""
