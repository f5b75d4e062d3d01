"""Whose fault it is when a check uses a name that the project lacks."""

from types import SimpleNamespace

import pytest

from pytest_verel.graders.claims.missing_names import settled
from pytest_verel.graders.project_modules import Modules
from pytest_verel.messages.claims import NO_VOTE, VIOLATED, CheckResult

PROJECT = SimpleNamespace(
    modules=Modules({"shop.py": "shop", "tax.py": "tax"}, []),
    classes_and_functions={"Cart", "total", "vat"},
    product_text='class Cart: ...\ndef total(line): line["qty"]  # no refund yet\ndef vat(): ...',
)
NO_REFUND = "ImportError: cannot import name 'refund' from 'shop' (shop.py)"
NO_VAT = NO_REFUND.replace("refund", "vat")


def vote(complaint, ticket, first=NO_VOTE, check=""):
    return settled(CheckResult(first, complaints=[complaint]), check, ticket, PROJECT).vote


@pytest.mark.parametrize(
    ("complaint", "ticket"),
    [
        (NO_REFUND, "Add `refund`."),
        (NO_REFUND, "Add a refund function."),
        (NO_REFUND, "refund(100) gives 50."),
        (NO_REFUND.replace("refund", "qty"), "`qty(cart)` counts the items."),
        (NO_VAT, "Move `vat` to `shop`."),
        ("ModuleNotFoundError: No module named 'refunds'", "Add refunds.py."),
        ("ModuleNotFoundError: No module named 'shop.tax'", "Add `shop.tax`."),
        ("AttributeError: 'Cart' object has no attribute 'empty'", "A cart gets `empty()`."),
        ("TypeError: total() got an unexpected keyword argument 'fee'", "It takes a `fee`."),
        ("TypeError: total() takes 1 positional argument but 2 were given", "`total(line, fee)`"),
        ("TypeError: Cart() got unexpected keyword arguments: 'owner'", "A new field owner."),
        ("TypeError: 'owner' is an invalid keyword argument for Cart", "Store the `owner`."),
        ("FieldError: Cannot resolve keyword 'due_on' into field.", "Sort by due_on."),
        ("KeyError: 'owner'", 'The reply has "owner".'),
        ("Error: No such option '--dry-run'.", "Add --dry-run."),
        ("error: unrecognized arguments: x --dry-run", "Add --dry-run."),
        ("Error: No such command 'purge'.", "`shop purge` empties it."),
        (
            "argument command: invalid choice: 'purge' (choose from 'add')",
            "Add a purge subcommand.",
        ),
        ("no route for GET /carts/7/total", "GET /carts/{id}/total gives the sum."),
        ("no method for DELETE /carts/7", "`DELETE /carts/<id>` removes it."),
    ],
)
def test_a_missing_name_that_the_ticket_asks_for_is_a_violation(complaint, ticket):
    assert vote(complaint, ticket) == VIOLATED


@pytest.mark.parametrize(
    ("complaint", "ticket"),
    [
        (NO_REFUND, "Customers can get a refund."),
        (NO_REFUND, "Add `refund_all`."),
        (NO_VAT, "`vat` rounds down."),
        (NO_VAT, "`vat()` rounds down."),
        (NO_REFUND.replace("refund", "qty"), "`qty` is never negative."),
        ("ModuleNotFoundError: No module named 'vat'", "`vat` rounds down."),
        ("AttributeError: 'dict' object has no attribute 'owner'", "Store the `owner`."),
        ("TypeError: total() takes 1 positional argument but 2 were given", "`total(line)`"),
        ("Error: No such option '--dry'.", "Add --dry-run."),
        ("no route for GET /carts/7/sum", "GET /carts/{id}/total gives the sum."),
        ("no route for GET /carts", "GET /carts/ lists them."),
        ("no method for PUT /carts/7", "`/carts/<id>` can be edited."),
        ("no method for GET /carts/7/pay", "Users get a receipt from /carts/{id}/pay."),
    ],
)
def test_one_that_the_model_made_up_or_misplaced_is_not(complaint, ticket):
    assert vote(complaint, ticket) == NO_VOTE


def test_a_key_error_counts_unless_the_check_had_to_guess_the_keys():
    failure = {"complaint": "KeyError: 'qty'", "first": VIOLATED, "check": "total({'count': 1})"}
    assert vote(ticket="A line has a count.", **failure) == NO_VOTE
    assert vote(ticket="A line has a `count`.", **failure) == VIOLATED


def test_a_wrong_method_that_is_tried_on_purpose_does_not_excuse_a_failure():
    failure = ("no method for GET /carts/7", "POST /carts/{id} pays, and nothing else.", VIOLATED)
    assert vote(*failure, check="assert client.get(url).status_code == 405") == VIOLATED
    assert vote(*failure, check="assert client.get(url).status_code == 200") == NO_VOTE
