"""The engine as a process of its own, for a session in the project's environment.

`session/engine_process.py` starts it, and talks to it on its stdin and stdout.
"""

import os
import signal
import sys
import warnings

from pytest_verel.messages.link import Link

if __name__ == "__main__":
    if sys.platform != "win32" and os.fork():  # or a test's `os.wait()` would get us
        os._exit(0)
    link = Link(os.dup(0), os.dup(1))
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    link.channel.serve(at_the_end=lambda: os._exit(0))  # which takes the tools down too
