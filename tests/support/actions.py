"""A project in which to ask what a tool call would do."""

import os

from pytest_verel.system.inputs import Checkout
from verel_hooks.actions import tool_effects
from verel_hooks.actions.effects import CallContext, most_severe
from verel_hooks.api import Policy

SETTINGS = '[project]\nname = "shop"\n\n[tool.verel]\nstrict = true\n'


def effects_in(project):
    """Fill the project, and return what tells the effect of a tool call there."""
    project.write({"pyproject.toml": SETTINGS, "verel-waivers.toml": "version = 1\n"})
    project.write({"app.py": "", "tests/conftest.py": "import os\n"})
    project.write({"inner/.git": "", "app.patch": "--- a/app.py\n+++ b/app.py\n"})
    project.write({"policy.patch": "--- a/pyproject.toml\n+++ b/pyproject.toml\n"})
    (project / "innocent").symlink_to("verel-waivers.toml")
    checkout = Checkout.at(project.root, {"PATH": os.environ["PATH"]})

    def effect_of(tool, policy=None, **arguments):
        context = CallContext(checkout.root, checkout, policy or Policy(), {"HOME": "/nowhere"})
        return most_severe(
            [step.effect for step in tool_effects.steps_of(tool, arguments, context)]
        )

    return effect_of
