"""Gate a careless change to `shop`, then its repair, and check the receipt."""

from showroom import HERE, careless_change, git, show

with careless_change():
    show("A change adds coupons, in a hurry.", "pytest --verel -q --tb=no", expected_status=1)
    git("apply", HERE / "repair.patch")
    show("All four findings are mended.", "pytest --verel -q", expected_status=0)
    show("The receipt holds for exactly these files.", "verel verify", expected_status=0)
