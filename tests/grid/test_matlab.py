"""Each expected value is what Octave gives."""

import re

import numpy as np
import pytest

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.script import run_script


@pytest.fixture
def run(tmp_path):
    def run(code):
        path = tmp_path / "script.m"
        path.write_text(f"a = 2; v = [1 2 3]; m = [1 2 3; 4 5 6];\n{code}")
        return run_script(path).fields["x"]

    return run


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = [1 -2]", [[1, -2]]),
        ("x = [1 - 2]", [[-1]]),
        ("x = [1 -2 + 3]", [[1, 1]]),
        ("x = [1- 2, 3 *2]", [[-1, 6]]),
        ("x = [a (1)]", [[2, 1]]),
        ("x = [v(1) max(1, 5) -v(2)]", [[1, 5, -2]]),
        ("x = [v' v']", [[1, 1], [2, 2], [3, 3]]),
        ("x = [1 ~0]", [[1, 1]]),
        ("x = [1 ~= 0]", [[1]]),
        ("x = [[1 2] [3]; 4 5 6]", [[1, 2, 3], [4, 5, 6]]),
        ("x = [1, 2,; 3, 4]", [[1, 2], [3, 4]]),
        ("x = [1. .5 1.5d2 -Inf]", [[1, 0.5, 150, -np.inf]]),
        ("x = [-2^2, 2^-1, 2^3^2, 1/0]", [[-4, 0.5, 64, np.inf]]),
        ("x = 6./v", [[6, 3, 2]]),
        ("x = 1:2+1", [[1, 2, 3]]),
        ("x = 0:0.1:0.3", [[0, 0.1, 0.2, 0.3]]),
        ("x = 0 | 1 & 0", [[0]]),
        ("x = 1 || undefined", [[1]]),
        ("x = m * v'", [[14], [32]]),
        ("x = m + [1; 2]", [[2, 3, 4], [6, 7, 8]]),
        ("x = m(end, end-1)", [[5]]),
        ("x = m(v(end-1), :)", [[4, 5, 6]]),
        ("x = m(m > 2)", [[4], [5], [3], [6]]),
        ("x = v([1; 2])", [[1, 2]]),
        ("x = m([1 2; 3 4])", [[1, 4], [2, 5]]),
        ("x = m; x(:, 2) = []", [[1, 3], [4, 6]]),
        ("x = v; x(end+1, :) = v", [[1, 2, 3], [1, 2, 3]]),
        ("x = v; x(5) = 2", [[1, 2, 3, 0, 2]]),
        ("x = m; x(x > 3) = 0", [[1, 2, 3], [0, 0, 0]]),
        ("x = m; x(:) = 1:6", [[1, 3, 5], [2, 4, 6]]),
        ("x = []; x(:, 2) = [1; 2]", [[0, 1], [0, 2]]),
        ("x = v > 2; x(1) = 5", [[1, 0, 1]]),
        ("s.a = v; t = s; t.a(1) = 9; x = s.a", [[1, 2, 3]]),
        ("x = [sum(m) sum(v) max(m(:))]", [[5, 7, 9, 6, 6]]),
        ("x = [find(v > 1) find(v > 1, 1)]", [[2, 3, 2]]),
        ("x = [size(m) size(m, 2) numel(m) isempty([])]", [[2, 3, 3, 6, 1]]),
        ("x = [round([2.5 -2.5]) mod(-7, 3) sind(30)]", [[3, -3, 2, 0.5]]),
        ("x = [repmat(2, 1, 2) ones(1) ismember(v, [1 3])]", [[2, 2, 1, 1, 0, 1]]),
        ("x = [1 2 ... it's [\n 3]", [[1, 2, 3]]),
        ("x = [1 2 ...\n % aside\n 3]", [[1, 2, 3]]),
        ("x = [1 2 % it's ...\n 3 4]", [[1, 2], [3, 4]]),
        ("x = [1 2\n%{\n 5 6\n%}\n 3 4]", [[1, 2], [3, 4]]),
        ("x = 1\n%{\nx = 2\n%{\nx = 3\n%}\nx = 4\n%}", [[1]]),
        ("if a > 2, x = 1; elseif a > 0, x = 2; else x = 3; end", [[2]]),
        ("if 0\n if 1, x = 1; else, x = 2; end\nelse\n x = 7\nend", [[7]]),
        ("x = 1; if a == 2, return; end; x = 2", [[1]]),
        ("c = idx_dcline; x = c.PMAX", [[11]]),
        ("[~, ~, ~, ~, ~, ~, x] = idx_bus", [[3]]),
    ],
)
def test_values(run, code, expected):
    np.testing.assert_allclose(run(code).data.astype(float), np.array(expected, float), strict=True)


def test_text_keeps_what_would_be_syntax(run):
    names = run("""x = {'it''s 100% ... ]', "b;"; 'c', 4}; x{2, 1} = ['d' 'e'];""")
    assert names.data.tolist() == [["it's 100% ... ]", "b;"], ["de", 4]]


def test_rows_remember_their_lines(run):
    table = run("x = [ % rows\n1 ...\n2\n\n3 4; 5 6\n];\nx(2, :) = [];\nx(end+1, :) = 0;")
    assert table.row_lines().tolist() == [3, 6, 9]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("system('ls')", "never run"),
        ("x = eval('1')", "call of `eval`"),
        ("x = case9", "`case9` is not defined"),
        ("for k = 1:3", "`for` statement"),
        ("x = m(3, 1)", "past the end of a 2×3"),
        ("x = m(0, 1)", "whole numbers"),
        ("m(:, 1) = v", "1×3 values do not fit 2×1"),
        ("x = m + [1 2]", "do not match"),
        ("x = 1 / v", "Use ./"),
        ("x = [m; 1]", "2×3 and 1×1|have 3 cells"),
        ("x = 'open", "no closing quote"),
        ("x = [1 2\n3 4", "never closed"),
        ("%{\nx = 1", "never closed"),
        ("x = 1)", "closes nothing"),
        ("x = 3j", "Cannot make sense"),
        ("x = [1,,2]", "empty"),
        ("x = zeros(1e5)", "over 100,000,000 numbers"),
        ("x = 1:Inf", "over 100,000,000 numbers"),
        ("m(1e6, 1e6) = 1", "over 100,000,000 numbers"),
        ("x = " + "(" * 40 + "1" + ")" * 40, "nest over 32"),
        ("x.a = 1; " + "y.a = x; x = y; " * 40, "nest over 32"),
        ("x = " + "1+" * 600_000 + "1", "past 1,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_line(run, code, message):
    with pytest.raises(InputError) as caught:
        run(code)
    assert caught.value.place == "line 2"
    assert re.search(message, str(caught.value))
