"""Start the engine in our own interpreter, from a pytest that runs in the project's."""

import os
import signal
import sys
from collections.abc import Sequence
from functools import partial
from subprocess import Popen  # by name, since a test may mock the module's

from pytest_verel.errors import ToolError
from pytest_verel.messages.link import Link


def start(python: Sequence[str]) -> Link:
    """The engine ends when this process does. It has its own session, so we pass Ctrl-C on."""
    (its_input, writing), (reading, its_output) = os.pipe(), os.pipe()
    command = [*python, "-m", "pytest_verel.engine.serve_session"]
    try:
        launcher = Popen(command, stdin=its_input, stdout=its_output, start_new_session=True)
    except OSError as error:
        raise ToolError(f"cannot start the engine with {python[0]!r}: {error.strerror}") from None
    finally:
        os.close(its_input)
        os.close(its_output)
    if sys.platform != "win32":
        launcher.wait()
    link = Link(reading, writing)
    link.channel.on_interrupt = partial(os.kill, link.module("os").getpid(), signal.SIGINT)
    link.module("sys").stdout = sys.stdout  # which it asks whether there is a terminal
    return link
