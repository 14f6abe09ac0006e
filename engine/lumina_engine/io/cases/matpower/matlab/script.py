"""Follows a file's statements, and gives the values that it would return."""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.constants import (
    DEFINE_CONSTANTS,
    INDEX_FUNCTIONS,
    KEYWORDS,
)
from lumina_engine.io.cases.matpower.matlab.literals import literal
from lumina_engine.io.cases.matpower.matlab.statements import (
    Statement,
    excerpt,
    line_breaks,
    statements,
)
from lumina_engine.io.cases.matpower.matlab.values import (
    MAX_NESTING,
    SAVE_PLAIN,
    Allowance,
    Matrix,
    Struct,
    Value,
    is_true,
)
from lumina_engine.io.text import read_text

if TYPE_CHECKING:
    from lumina_engine.io.cases.matpower.matlab.expressions import Evaluator

MAX_LINES = 5_000_000
MAX_STATEMENTS = 50_000
MAX_FORMULA_CHARACTERS = 1_000_000

_NAME = r"[A-Za-z]\w*+"
_HEADER = re.compile(rf"function\s*+(?:\[([\w\s,]*+)\]|({_NAME}))\s*+=.*|function\b.*", re.DOTALL)
_ASSIGNMENT = re.compile(
    rf"({_NAME}(?:\.{_NAME})*+)\s*+([({{].*?[)}}])?\s*+(?<![=~!<>])=(?!=)\s*+(.+)", re.DOTALL
)
_INDEX_CALL = re.compile(r"\[([\w\s,~]*+)\]\s*+=\s*+(idx_\w+)(?:\s*\(\s*\))?")
_DEFINE_CONSTANTS = re.compile(r"define_constants(?:\s*\(\s*\))?")
_FIRST_WORD = re.compile(r"(\w*)\s*(.*)", re.DOTALL)


def run_script(path: Path) -> Struct:
    """A function file's outputs, in their order; every variable of a file that is no function."""
    try:
        with np.errstate(all="ignore"):  # as in MATLAB, 1/0 is Inf
            return _Script().run(read_text(path))
    except InputError as error:
        raise InputError(error.problem, error.remedy, path, error.place) from None


class _Script:
    def __init__(self) -> None:
        self.variables = Struct()
        self.allowance = Allowance()
        self.formula_characters = 0
        self.outputs: list[str] | None = None
        self.function_ended = False
        # For each open `if`: is this branch followed, and is every later one ruled out?
        self.branches: list[tuple[bool, bool]] = []

    def run(self, source: str) -> Struct:
        if source.count("\n") > MAX_LINES:
            raise InputError(
                f"There are over {MAX_LINES:,} lines.", "Check that it is the right file."
            )
        for count, statement in enumerate(statements(source)):
            try:
                if count >= MAX_STATEMENTS:
                    raise InputError(f"There are over {MAX_STATEMENTS:,} statements.", SAVE_PLAIN)
                if not self._follow(statement, is_first=count == 0):
                    break
            except InputError as error:
                error.place = error.place or f"line {statement.line}"
                raise
        else:
            if self.branches:
                raise InputError("An `if` has no `end`.", "Check that the file was not cut short.")
        if not self.outputs:
            return self.variables
        unset = Matrix(np.zeros((0, 0)))
        returned = {name: self.variables.fields.get(name, unset) for name in self.outputs}
        return Struct(returned, self.variables.lines)

    def _follow(self, statement: Statement, is_first: bool) -> bool:
        """False once nothing more of the file would run."""
        line, text = statement
        word, rest = _FIRST_WORD.findall(text)[0]
        followed = not self.branches or self.branches[-1][0]
        if word == "function":
            if not is_first:
                raise InputError(
                    "Only the function on a file's first line of code can be read.",
                    "Keep one case in each file, and delete what is above or below it.",
                )
            self.outputs = re.findall(_NAME, " ".join(_HEADER.findall(text)[0]))
            return True
        if self.function_ended:
            raise InputError(f"{excerpt(text)} comes after the function's end.", "Move it inside.")
        if word == "return":
            return not followed
        if word in KEYWORDS:
            self._branch(word, rest, followed)
            if word == "else" and rest:
                return self._follow(Statement(line, rest), is_first=False)
        elif followed:
            self._execute(line, text)
        return True

    def _branch(self, word: str, condition: str, followed: bool) -> None:
        if word == "if":
            taken = followed and is_true(self._evaluate(condition))
            self.branches.append((taken, taken or not followed))
        elif word in ("elseif", "else") and self.branches and not condition.startswith("else"):
            settled = self.branches[-1][1]
            taken = not settled and (word == "else" or is_true(self._evaluate(condition)))
            self.branches[-1] = (taken, settled or taken)
        elif word in ("end", "endif") and self.branches and not condition:
            self.branches.pop()
        elif word in ("end", "endfunction") and self.outputs is not None and not condition:
            self.function_ended = True
        else:
            raise InputError(f"This `{word}` statement cannot be read.", SAVE_PLAIN)

    def _execute(self, line: int, text: str) -> None:
        index_call = _INDEX_CALL.fullmatch(text)
        if _DEFINE_CONSTANTS.fullmatch(text):
            self._define(DEFINE_CONSTANTS, line)
        elif index_call and index_call[2] in INDEX_FUNCTIONS:
            names, values = re.findall(r"\w+|~", index_call[1]), INDEX_FUNCTIONS[index_call[2]]
            if len(names) > len(values):
                raise InputError(f"{index_call[2]} gives {len(values)} names, not {len(names)}.")
            self._define(dict(zip(names, values.values(), strict=False)), line)
        elif assignment := _ASSIGNMENT.fullmatch(text):
            target, subscripts, right = assignment.groups()
            first_row = line + line_breaks(text[: assignment.start(3)])
            value = literal(right, first_row, self._evaluate, self.allowance)
            value = self._evaluate(right) if value is None else value
            self._store(target, subscripts, None if subscripts and right == "[]" else value, line)
        else:
            raise InputError(
                f"{excerpt(text)} is not a statement that can be read, and files are never run.",
                f"Put % before it if it leaves the data alone. Otherwise: {SAVE_PLAIN}",
            )

    def _define(self, constants: dict[str, int], line: int) -> None:
        for name, value in constants.items():
            self._store(name, None, Matrix.of(value), line)

    def _store(self, target: str, subscripts: str | None, value: Value | None, line: int) -> None:
        *path, name = target.split(".")
        if len(path) > MAX_NESTING:
            raise InputError(f"Structs nest over {MAX_NESTING} deep.", SAVE_PLAIN)
        if value is not None:
            value = self.allowance.copy(value, line, len(path))
        owner = self.variables
        for part in path:
            inner = owner.fields.get(part)
            if inner is None or (isinstance(inner, Matrix) and not inner.data.size):
                inner = owner.fields[part] = Struct()
                owner.lines[part] = line
            if not isinstance(inner, Struct):
                raise InputError(f"{excerpt(part)} is not a struct, so it has no fields.")
            owner = inner
        if subscripts:
            self._count_formula(subscripts)
            whole = owner.fields.get(name, Matrix(np.zeros((0, 0))))
            value = self._evaluator.changed(whole, subscripts, value)
            if value is not whole:
                value = Matrix(value.data, value.row_lines(line))
        assert value is not None
        owner.fields[name] = value
        owner.lines.setdefault(name, line)

    def _evaluate(self, formula: str) -> Value:
        self._count_formula(formula)
        return self._evaluator.evaluate(formula)

    def _count_formula(self, formula: str) -> None:
        self.formula_characters += len(formula)
        if self.formula_characters > MAX_FORMULA_CHARACTERS:
            raise InputError(
                f"Formulas run past {MAX_FORMULA_CHARACTERS:,} characters.", SAVE_PLAIN
            )

    @cached_property
    def _evaluator(self) -> "Evaluator":
        from lumina_engine.io.cases.matpower.matlab.expressions import (
            Evaluator,  # most cases never need lark
        )

        return Evaluator(self.variables, self.allowance)
