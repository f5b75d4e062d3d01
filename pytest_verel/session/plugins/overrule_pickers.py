"""A plugin for each pytest whose tests the gate chooses, so that no other plugin drops one."""

import pytest

from pytest_verel.messages.child_options import NO_PICKERS
from pytest_verel.session.pickers import PickerWatch


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    options = vars(config.option)
    options.update({name: NO_PICKERS[name] for name in NO_PICKERS.keys() & options.keys()})
    config.pluginmanager.register(PickerWatch(config, overrules=True))
