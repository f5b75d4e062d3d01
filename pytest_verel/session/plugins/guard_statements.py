"""Rewrite a check so that it reaches its asserts, even if a fake makes a statement raise."""

import ast

from pytest_verel.session.plugins.can_fail import NAME


class GuardStatements(ast.NodeTransformer):
    def __init__(self) -> None:
        self._expects_error = False

    def visit_Try(self, node: ast.Try | ast.With) -> ast.AST:
        before, self._expects_error = self._expects_error, True
        self.generic_visit(node)
        self._expects_error = before
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        expects_error = any("raises" in ast.unparse(item) for item in node.items)
        return self.visit_Try(node) if expects_error else self.generic_visit(node)

    def visit_For(self, node: ast.For) -> list[ast.AST]:
        self.generic_visit(node)
        items = ast.Assign([ast.Name("_verel_items", ast.Store())], node.iter, lineno=node.lineno)
        node.iter = ast.Name("_verel_items", ast.Load())
        return [self.visit_Assign(items), node]

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if self._expects_error or not isinstance(node.value, ast.Call):
            return node
        return _guarded(node, f"{NAME}.fake_value({node.lineno})")

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return self.visit_Assign(node) if node.value else node

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.AST:
        names = [
            part.id
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            for part in ast.walk(target)
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
        ]
        rescue = "; ".join(f"{name} = {NAME}.fake_value({node.lineno})" for name in names)
        return _guarded(node, rescue or f"{NAME}.fake_value({node.lineno})")


def _guarded(node: ast.stmt, rescue: str) -> ast.Try:
    (guard,) = ast.parse(f"try: pass\nexcept Exception: {rescue}").body
    assert isinstance(guard, ast.Try)
    guard.body = [node]
    return guard
