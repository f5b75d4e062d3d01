"""Functions of a chosen complexity."""


def with_paths(number, name="_rate"):
    branches = "".join(f"    if x == {n}:\n        return {n}\n" for n in range(number - 1))
    return f"def {name}(x):\n{branches}    return x\n"
