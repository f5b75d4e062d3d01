"""A plugin for each pytest whose tests the gate chooses, so that no other plugin drops one."""

import pytest

from pytest_verel.messages.child_options import NO_DESELECTORS
from pytest_verel.session.deselecting_plugins import DeselectorWatch


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    options = vars(config.option)
    options.update({name: NO_DESELECTORS[name] for name in NO_DESELECTORS.keys() & options.keys()})
    config.pluginmanager.register(DeselectorWatch(config, overrules=True))
