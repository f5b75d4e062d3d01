"""The names of the graders that a project switches on, and of their tables in `[tool.verel]`."""

SMELL, PERF, IAC, SIGHT = "smell", "perf", "iac", "sight"
SUITES = NODE_TEST, GO_TEST = "node-test", "go-test"
COMMANDS = "commands"
FORMATS = ("sarif", "junit", "tap", "exit")
COMPLEXITY_BUDGET = 12
