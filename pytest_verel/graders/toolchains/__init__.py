"""The checkers of JavaScript, TypeScript and Go. Each finds its own folders in the project."""
