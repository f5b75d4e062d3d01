"""A model's replies for a small shop, and the shop."""

import json
import re

BILLING = '''
RATE = 0.1234


class Cart:
    def __init__(self, *prices: int) -> None:
        self.prices = list(prices)

    def add(self, price: int) -> None:
        if price < 0:
            raise ValueError("a price is never negative")
        self.prices.append(price)


def total(cents: int, fee: int = 0) -> int:
    """Secret docstring."""
    return (cents * 9 // 10 if cents >= 100 else cents) + fee
'''
OFF_BY_ONE = BILLING.replace(">= 100", "> 100")
TICKET = "# Discounts\n\n- Orders of **100 or more** get 10% off.\n"
CRITERION = "An order of 100 or more gets 10% off"
#: Two invariants.
A, B = "A total is never negative", "1.5 kg: never free"
#: What a reviewer finds.
OVERFLOW = "app.py:2 doubling a large number can overflow the column"


def check(*statements):
    body = "".join(f"    {line}\n" for statement in statements for line in statement.split("\n"))
    return (
        f"import json, pytest, billing\nfrom billing import Cart, total\n\ndef test_it():\n{body}"
    )


def property_of(statement, strategy="st.integers(0, 200)"):
    imports = "from hypothesis import given, strategies as st\nfrom billing import Cart, total\n"
    return f"{imports}\n@given({strategy})\ndef test_it(x):\n    {statement}\n"


RIGHT, WRONG = check("assert total(100) == 90"), check("assert total(100) == 10")


def criteria(*pairs):
    listed = [{"criterion": text, "quote": quote} for text, quote in pairs]
    return f"Sure!\n```json\n{json.dumps({'criteria': listed})}\n```"


class Model:
    """Gives each author its own check."""

    def __init__(self, *checks, listing=None):
        self._checks, self.heard = checks, []
        self._listing = listing or criteria((CRITERION, "100 or more get 10% off"))

    def __call__(self, messages):
        self.heard.append("\n".join(message["content"] for message in messages))
        if author := re.search(r"author number (\d+)", self.heard[-1]):
            return (
                f"Here:\n```python\n{self._checks[(int(author[1]) - 1) % len(self._checks)]}\n```"
            )
        return self._listing


def standings(result):
    assert not result["error"], result["error"]
    return result["verdict"], [claim["standing"] for claim in result["claims"]]
