"""A gateway whose tools do nothing."""

from verel_hooks.api import Gateway


def gateway(**options):
    """With the list of the tools that it has called."""
    called = []
    return Gateway(lambda tool, arguments: called.append(tool) or arguments, **options), called
