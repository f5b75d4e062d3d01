import asyncio
import os
import sys

import pytest
from support.projects import needs


def _converse(server, conversation):
    import mcp

    async def session():
        async with mcp.Client(server) as client:
            await conversation(client)

    asyncio.run(session())


@pytest.fixture
def talk(project):
    """Hold a conversation with `verel mcp`, through the official client."""
    needs(module="mcp")
    from mcp import StdioServerParameters, stdio_client

    def talk(conversation):
        arguments = ["-m", "verel_hooks", "mcp", "--root", str(project.root)]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        # Its default is the stream of whichever test imported it, which may be closed by now.
        _converse(stdio_client(server, errlog=sys.stderr), conversation)

    return talk


@pytest.fixture
def talk_in_process(project, capfd):
    """The same, without the second that a new Python takes to import the server."""
    needs(module="mcp")
    from verel_hooks.servers.mcp.server import server_for

    def talk(conversation):
        _converse(server_for([project.root]), conversation)
        assert capfd.readouterr().out == ""  # it would have garbled the protocol

    return talk
