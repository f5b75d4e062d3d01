"""A plugin for the gate's xdist workers: it treats pickers as the controller does."""

import pytest

from pytest_verel.session.pickers import PickerWatch, switch_off_unless_typed


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    switch_off_unless_typed(config)
    config.pluginmanager.register(watch := PickerWatch(config))
    getattr(config, "workeroutput", {})["verel_pickers"] = watch.found
