"""The grammar of the expressions that case files use, with MATLAB's precedence."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise

from lark import Lark, Token, Tree, UnexpectedInput
from lark.lark import PostLex

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.literals import NUMBER
from lumina_engine.io.cases.matpower.matlab.statements import ENDS_VALUE, STRING, excerpt

# Operators of one rank repeat within a rule, so only brackets make the tree deep.
_GRAMMAR = r"""
?start: or_else
?or_else: and_also (_OR_ELSE and_also)*
?and_also: either (_AND_ALSO either)*
?either: both (OR both)+ -> operations | both
?both: comparison (AND comparison)+ -> operations | comparison
?comparison: span (COMPARE span)+ -> operations | span
?span: sum (_COLON sum)~0..2
?sum: product (SIGN product)+ -> operations | product
?product: prefixed (TIMES prefixed)+ -> operations | prefixed
?prefixed: (SIGN | NOT)* raised
?raised: atom (TRANSPOSE | POWER exponent)*
?exponent: (SIGN | NOT)+ atom -> prefixed | atom
?atom: NUMBER -> number
    | STRING -> string
    | reference
    | _OPEN_ROUND or_else _CLOSE_ROUND
    | _OPEN_SQUARE rows _CLOSE_SQUARE -> matrix
    | _OPEN_CURLY rows _CLOSE_CURLY -> cells
reference: NAME (FIELD | subscripts | contents)*
subscripts: _OPEN_ROUND (subscript (_COMMA subscript)*)? _CLOSE_ROUND
contents: _OPEN_CURLY subscript (_COMMA subscript)* _CLOSE_CURLY
?subscript: or_else | _COLON -> colon
rows: row? (_ROW_END row?)*
row: or_else (_COMMA or_else)* _COMMA?

_OR_ELSE.2: "||"
_AND_ALSO.2: "&&"
OR: "|"
AND: "&"
COMPARE.2: /[=~!<>]=|[<>]/
SIGN: /[+-]/
NOT: /[~!]/
TIMES: /\.?[*\/]/
POWER: /\.?\^/
NAME: /[A-Za-z]\w*/
FIELD: /\.[A-Za-z]\w*/
_COLON: ":"
_COMMA: ","
_ROW_END: /[;\n]/
_OPEN_ROUND: "("
_CLOSE_ROUND: ")"
_OPEN_SQUARE: "["
_CLOSE_SQUARE: "]"
_OPEN_CURLY: "{"
_CLOSE_CURLY: "}"
%ignore /[ \t\x0b]+/
"""
_PATTERNS = {"NUMBER": NUMBER, "STRING": STRING, "TRANSPOSE.2": rf"(?<={ENDS_VALUE})\.?'"}

_VALUES = {"NUMBER", "STRING", "NAME"}
_OPENERS = {"_OPEN_ROUND", "_OPEN_SQUARE", "_OPEN_CURLY"}
_CLOSERS = {"_CLOSE_ROUND", "_CLOSE_SQUARE", "_CLOSE_CURLY"}
_ENDINGS = _VALUES | _CLOSERS | {"FIELD", "TRANSPOSE"}
_BEGINNINGS = _VALUES | _OPENERS | {"NOT"}


class _SpacesAsCommas(PostLex):
    """Within a table a space parts cells: `[1 -2]` has two, while `[1 - 2]` has one."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[str] = []
        before = None
        for token, after in pairwise(chain(stream, [None])):
            assert token is not None
            in_table = opened and opened[-1] != "_OPEN_ROUND"
            if in_table and before and _parts_cells(before, token, after):
                yield Token("_COMMA", ",")
            if token.type in _OPENERS:
                opened.append(token.type)
            elif token.type in _CLOSERS:
                del opened[-1:]
            yield token
            before = token


def _parts_cells(before: Token, token: Token, after: Token | None) -> bool:
    if before.type not in _ENDINGS or before.end_pos == token.start_pos:
        return False
    if token.type == "SIGN":
        return after is not None and after.start_pos == token.end_pos
    return token.type in _BEGINNINGS


@cache
def _parser() -> Lark:
    terminals = "".join(
        "{}: /{}/\n".format(name, pattern.replace("/", r"\/"))
        for name, pattern in _PATTERNS.items()
    )
    return Lark(_GRAMMAR + terminals, parser="lalr", lexer="basic", postlex=_SpacesAsCommas())


def parse(text: str) -> Tree[Token]:
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        start = max((error.pos_in_stream or 0) - 30, 0)
        raise InputError(
            f"Cannot make sense of {excerpt(text[start:])}.",
            "Look for a typing slip; comments start with %.",
        ) from None
