"""Git hooks: they gate what a commit or a push holds, whatever the working tree looks like."""
