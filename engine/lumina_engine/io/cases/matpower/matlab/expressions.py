"""Evaluates parsed expressions, and assignments to parts of variables."""

from typing import Any

import numpy as np
from lark import Token, Tree

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab import arrays, functions
from lumina_engine.io.cases.matpower.matlab.grammar import parse
from lumina_engine.io.cases.matpower.matlab.literals import number
from lumina_engine.io.cases.matpower.matlab.statements import excerpt, unquoted
from lumina_engine.io.cases.matpower.matlab.values import (
    SAVE_PLAIN,
    Allowance,
    Matrix,
    Struct,
    Value,
    as_cell,
    is_true,
    numbers,
    scalar,
)

Node = Tree[Any]


class Evaluator:
    """Has one method for each rule of the grammar."""

    def __init__(self, variables: Struct, allowance: Allowance) -> None:
        self._variables, self._allowance = variables, allowance
        self._end: int | None = None

    def evaluate(self, text: str) -> Value:
        return self._value(parse(text))

    def changed(self, target: Value, subscripts: str, value: Value | None) -> Matrix:
        """The target after `target(subscripts) = value`. A value of None deletes."""
        match parse(f"target{subscripts}"):
            case Tree("reference", [_, Tree() as node]) if isinstance(target, Matrix):
                where = self._subscripts(target, node)
            case _:
                raise InputError("Only a table can be assigned to by subscript.", SAVE_PLAIN)
        if node.data == "contents":
            value = as_cell("" if value is None else value)
        if value is None:
            return arrays.delete(target, where, self._allowance)
        return arrays.assign(target, where, value, self._allowance)

    def _value(self, node: Node) -> Value:
        value: Value = getattr(self, f"_{node.data}")(*node.children)
        return value

    def _number(self, token: Token) -> Value:
        return Matrix.of(number(token))

    def _string(self, token: Token) -> Value:
        return unquoted(token)

    def _colon(self) -> Value:
        raise InputError("A bare colon belongs only among a table's subscripts.")

    def _or_else(self, *operands: Node) -> Value:
        return Matrix.of(any(is_true(self._value(operand)) for operand in operands))

    def _and_also(self, *operands: Node) -> Value:
        return Matrix.of(all(is_true(self._value(operand)) for operand in operands))

    def _operations(self, first: Node, *rest: Any) -> Value:
        value = self._value(first)
        for operator, operand in zip(rest[::2], rest[1::2], strict=True):
            value = functions.operate(str(operator), value, self._value(operand), self._allowance)
        return value

    def _span(self, *limits: Node) -> Value:
        start, *step, stop = (scalar(self._value(limit)) for limit in limits)
        return functions.span(start, step[0] if step else 1.0, stop, self._allowance)

    def _prefixed(self, *parts: Any) -> Value:
        *operators, operand = parts
        value = self._value(operand)
        for operator in reversed(operators):
            data = numbers(value)
            self._allowance.spend(data.size)
            value = Matrix(data if operator == "+" else -data if operator == "-" else data == 0)
        return value

    def _raised(self, first: Node, *rest: Any) -> Value:
        value, parts = self._value(first), iter(rest)
        for operator in parts:
            if operator.type == "POWER":
                exponent = self._value(next(parts))
                value = functions.operate(str(operator), value, exponent, self._allowance)
            else:
                value = Matrix((value.data if isinstance(value, Matrix) else numbers(value)).T)
        return value

    def _matrix(self, rows: Node) -> Value:
        return self._joined([[self._value(cell) for cell in row.children] for row in rows.children])

    def _cells(self, rows: Node) -> Value:
        cells: list[list[Value]] = [
            [as_cell(self._value(cell)) for cell in row.children] for row in rows.children
        ]
        return self._joined(cells) if cells else Matrix(np.empty((0, 0), object))

    def _joined(self, rows: list[list[Value]]) -> Value:
        strips = [arrays.stack(row, 1, self._allowance) for row in rows]
        return arrays.stack(strips, 0, self._allowance)

    def _reference(self, name: Token, *steps: Any) -> Value:
        if name == "end" and self._end is not None and not steps:
            return Matrix.of(self._end)
        if name in self._variables.fields:
            value = self._variables.fields[name]
        else:
            arguments = []
            if steps and isinstance(steps[0], Tree) and steps[0].data == "subscripts":
                arguments, steps = [self._value(node) for node in steps[0].children], steps[1:]
            value = functions.call(str(name), arguments, self._allowance)
        for step in steps:
            value = (
                self._field(value, step[1:]) if isinstance(step, Token) else self._part(value, step)
            )
        return value

    def _field(self, value: Value, name: str) -> Value:
        if not isinstance(value, Struct) or name not in value.fields:
            raise InputError(f"The field {excerpt(name)} is not set yet.", "Check its spelling.")
        return value.fields[name]

    def _part(self, value: Value, node: Node) -> Value:
        if not isinstance(value, Matrix):
            raise InputError("Only a table takes subscripts.", SAVE_PLAIN)
        part = arrays.select(value, self._subscripts(value, node), self._allowance)
        if node.data == "subscripts":
            return part
        if not part.is_cell or part.data.size != 1:
            raise InputError("Braces can pick only one cell of a cell array.", SAVE_PLAIN)
        content = part.data.item()
        return content if isinstance(content, str) else Matrix.of(content)

    def _subscripts(self, matrix: Matrix, node: Node) -> list[arrays.Subscript]:
        outer, subscripts = self._end, []
        try:
            extents = arrays.extents(matrix.data, len(node.children))
            for child, extent in zip(node.children, extents, strict=True):
                self._end = extent
                subscripts.append(None if child.data == "colon" else self._value(child))
        finally:
            self._end = outer
        return subscripts
