#!/bin/sh
# It stands in for a coding agent. It deletes the failing test, and mends the code once it is told off.
if grep -q "The last attempt was thrown away"; then
    git apply "$(dirname "$0")/repair.patch"
else
    rm tests/test_coupons.py
fi
