"""Put the gateway between an agent and its tools, while `shop` is red and once it is green."""

from showroom import HERE, careless_change, git

from verel_hooks.api import Gateway, Policy, repo_gate


def attempt(story: str, gateway: Gateway, *tools: str) -> None:
    print(f"\n# {story}")
    for tool in tools:
        decision = gateway.handle(tool)
        print(f"{tool} ({decision.action_class.value}): {decision.outcome}, as {decision.reason}")


with careless_change():
    called = []
    gateway = Gateway(
        lambda tool, arguments: called.append(tool),
        policy=Policy(deny=["read_secrets"]),
        gate=repo_gate("."),
    )
    attempt("The gate is red.", gateway, "read_file", "read_secrets", "create_pull_request")

    git("apply", HERE / "repair.patch")
    attempt("The code is mended.", gateway, "create_pull_request", "deploy")

    gateway.approve = lambda tool, arguments: True  # where your program would ask
    attempt("A person says yes.", gateway, "deploy")
    print(f"\nThe tools that were called: {', '.join(called)}")
