"""The git hooks. They gate what a commit or a push holds, whatever the working tree looks like."""
