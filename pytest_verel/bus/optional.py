"""The names of the graders that a project switches on, and of their tables in `[tool.verel]`."""

from pytest_verel.bus.intent import CONTRACTS, REVIEW

SMELL, PERF, IAC, SIGHT = "smell", "perf", "iac", "sight"
SUITES = NODE_TEST, GO_TEST = "node-test", "go-test"
TOOLS = ESLINT, TSC, NPM_AUDIT, GO_VET = "eslint", "tsc", "npm-audit", "go-vet"
COMMANDS = "commands"
FORMATS = ("sarif", "junit", "tap", "exit")
#: To give one of these a table is to add it to `pre-merge`.
JOINING_BY_TABLE = (CONTRACTS, REVIEW, PERF, IAC, SIGHT, *SUITES, *TOOLS)
COMPLEXITY_BUDGET = 12
