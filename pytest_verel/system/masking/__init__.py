"""Text that is fit for a report that will be passed around, or for a model.

`redactor.py` masks what these find:

- `shapes.py`: tokens, private keys, and passwords in URLs, headers and commands;
- `fields.py`: values that follow a secret's name;
- `repeats.py`: the secrets that `values.py` took from variables and arguments.

`names.py` tells what a secret is called. `ids.py` keeps masked test ids apart, and `stable.py`
holds the masks that come before fingerprints.
"""

from pytest_verel.system.masking.redactor import Redactor, redacted
from pytest_verel.system.masking.stable import MASK, masked, masked_message

__all__ = ["MASK", "Redactor", "masked", "masked_message", "redacted"]
