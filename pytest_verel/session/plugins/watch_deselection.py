"""A plugin for the gate's xdist workers: it treats deselectors as the controller does."""

import pytest

from pytest_verel.session.deselecting_plugins import DeselectorWatch, switch_off_unless_typed


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    switch_off_unless_typed(config)
    config.pluginmanager.register(watch := DeselectorWatch(config))
    getattr(config, "workeroutput", {})["verel_deselectors"] = watch.found
