def assert_costs(actual, expected):
    assert actual == expected, f"{actual} is not {expected}"
