"""The failures that we expect. Each message names the cause and, where there is one, the remedy."""


class VerelError(Exception):
    """Shown to the user as one message, without a traceback."""


class SettingsError(VerelError):
    """A setting, flag or conftest hook asks for something impossible."""


class GitError(VerelError):
    """git could not answer a question about the repository."""


class ToolError(VerelError):
    """A grader's tool is missing, crashed, hung or printed something unreadable."""


class ToolMissingError(ToolError):
    """It is not installed."""


class ToolTimeoutError(ToolError):
    """It ran out of time."""


class ToolRefusedError(ToolError):
    """The tool works, and explained why it cannot check this project.

    Unlike a crash, this can be the project's old state, so the base is asked too.
    """

    def __init__(self, message: str, *, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.path = path
        self.line = line


class SigningKeyError(VerelError):
    """A key cannot be read, or is of the wrong kind."""


class ModelError(VerelError):
    """A model is not configured, cannot be reached, or gave no answer."""


class SandboxError(VerelError):
    """There is no sandbox to be had, so untrusted code does not run."""


class StoreError(VerelError):
    """A store cannot be reached or read. No other is used in its place."""


class ForbiddenError(StoreError):
    """The token does not allow it."""
