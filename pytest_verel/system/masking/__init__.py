"""Text that is fit for a report that will be passed around, or for a model.

`redactor.py` masks. It finds secrets by their values (`values.py`) and by their shapes
(`shapes.py`), and both ask `names.py` what a secret is called. `ids.py` keeps masked test ids
apart, and `stable.py` holds the masks that come before fingerprints.
"""

from pytest_verel.system.masking.redactor import Redactor, redacted
from pytest_verel.system.masking.stable import MASK, masked, masked_message

__all__ = ["MASK", "Redactor", "masked", "masked_message", "redacted"]
