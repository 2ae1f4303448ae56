"""A recursive-descent parser for formulas. Nothing in them is ever run as code."""

import re
from collections.abc import Callable, Collection
from typing import NoReturn

from prudent.errors import CostsError, suggest
from prudent.formulas.formula import COMPARISONS, OUTCOME, QUANTITY, Formula, Step
from prudent.tables.words import CATEGORY_GAPS, spell

MAX_LENGTH = 2000
MAX_NESTING = 40

_FUNCTIONS = ("abs", "min", "max", "log", "exp", "sqrt", "ceil")
_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NAME = r"[^\W\d][\w.]*"
_TEXT = r"\"[^\"]*\"|'[^']*'"
_TOKEN = re.compile(rf"{_NUMBER}|{_NAME}|{_TEXT}|`[^`]+`|\*\*|[<>=!]=|\S")
_HINTS = {
    "^": "Write a power as **.",
    "%": "Write a percentage as a fraction, such as 0.15.",
    "=": "Test for equality with ==.",
    ",": "Write numbers with a decimal point and no thousands marks.",
    "`": "Backticks go in pairs around a column's name.",
    **dict.fromkeys("'\"", "Quotes go in pairs around text."),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Put text in straight quotes."),
    **dict.fromkeys(("and", "&"), "Multiply comparisons to require both: (a > 1) * (b > 2)."),
    **dict.fromkeys(("or", "|"), "Use max to allow either: max(a > 1, b > 2)."),
    "if": "Multiply by a comparison instead: 900 * (outcome > 40).",
}
_TEXT_HINT = (
    'Compare quoted text with one column by == or !=, in brackets: 5 * (plan == "gold"). '
    "A column's name goes in backticks."
)
_GENERAL_HINT = "Write * to multiply, and put a name with spaces or symbols in backticks."


def parse(text: str, where: str, variables: Collection[str] = ()) -> Formula:
    """The formula in `text`. Names other than `variables` are columns; errors mention `where`."""
    if len(text) > MAX_LENGTH:
        raise CostsError(
            f"{where}: the formula has {len(text):,} characters and the limit is {MAX_LENGTH:,}. "
            "Work out part of it as a column of the table."
        )
    return Formula(text.strip(), _Parser(text, where, variables).read())


class _Parser:
    """Emits postfix steps, with Python's precedence."""

    def __init__(self, text: str, where: str, variables: Collection[str]) -> None:
        self.text, self.where, self.variables = text, where, variables
        self.tokens = [(found.group(), found.start()) for found in _TOKEN.finditer(text)]
        self.tokens.append(("", len(text)))
        self.position = self.depth = 0
        self.steps: list[Step] = []

    def read(self) -> tuple[Step, ...]:
        self.comparison()
        self.expect("")
        return tuple(self.steps)

    @property
    def token(self) -> str:
        return self.tokens[self.position][0]

    def take(self, *wanted: str) -> str:
        if (token := self.token) not in wanted:
            return ""
        self.position += 1
        return token

    def expect(self, wanted: str) -> None:
        if self.token != wanted:
            self.unexpected()
        self.position += 1

    def comparison(self) -> None:
        if self.text_comparison():
            return
        left = len(self.steps)
        self.sum()
        repeated: list[Step] = []
        while sign := self.take(*COMPARISONS):
            # a < b < c stands for (a < b) * (b < c).
            self.steps += repeated
            middle = len(self.steps)
            self.sum()
            chained, repeated = bool(repeated), self.steps[middle:]
            self.steps += [Step("-"), Step(sign), *[Step("*")] * chained]
            if len(self.steps) - left > 2 * MAX_LENGTH:
                self.fail("it chains too many comparisons", "Work some out as a column.")

    def text_comparison(self) -> bool:
        """Read `column == "text"`, either way round, if that is the whole comparison."""
        ahead = [token for token, _ in self.tokens[self.position : self.position + 4]]
        if len(ahead) < 4 or ahead[1] not in ("==", "!=") or ahead[3] not in ("", ")", ","):
            return False
        name, text = ahead[2::-2] if re.fullmatch(_TEXT, ahead[0]) else ahead[:3:2]
        if not re.fullmatch(_TEXT, text) or not re.fullmatch(f"{_NAME}|`[^`]+`", name):
            return False
        if name in self.variables:
            hint = f"Give a cost for each class. For a column, write `{name}`."
            self.fail(f"{name} is a number, not text", hint)
        if spell(text[1:-1]) in CATEGORY_GAPS:
            self.fail(f"{text} is a gap, not a value", "Fill such cells with a word, and name it.")
        match = Step("column", name.strip("`"), text[1:-1])
        self.steps += [match] if ahead[1] == "==" else [Step("number", 1.0), match, Step("-")]
        self.position += 3
        return True

    def sum(self) -> None:
        self.series(self.product, "+", "-")

    def product(self) -> None:
        self.series(self.signed, "*", "/")

    def series(self, operand: Callable[[], None], *signs: str) -> None:
        operand()
        while sign := self.take(*signs):
            operand()
            self.steps.append(Step(sign))

    def signed(self) -> None:
        if self.depth > MAX_NESTING:
            self.fail(f"it nests deeper than the limit of {MAX_NESTING}", "Flatten it.")
        self.depth += 1
        if sign := self.take("+", "-"):
            self.signed()
            self.steps += [Step("negate")] * (sign == "-")
        else:
            self.operand()
            if self.take("**"):
                self.signed()
                self.steps.append(Step("**"))
        self.depth -= 1

    def operand(self) -> None:
        token = self.token
        if self.take("("):
            self.comparison()
            self.expect(")")
            return
        if re.fullmatch(_NUMBER, token):
            step = Step("number", float(token))
        elif token.startswith("`") and token != "`":
            step = Step("column", token[1:-1])
        elif not re.fullmatch(_NAME, token):
            self.unexpected()
        elif self.tokens[self.position + 1][0] == "(":
            self.call(token)
            return
        else:
            step = Step(token) if token in self.variables else Step("column", token)
        self.steps.append(step)
        self.position += 1

    def call(self, name: str) -> None:
        if name not in _FUNCTIONS:
            self.fail(f"there is no function {name!r}", suggest(name, _FUNCTIONS))
        self.position += 2
        start = len(self.steps)
        self.comparison()
        # Its endless jumps would defeat the integration over outcomes, and the search.
        if name == "ceil" and {Step(OUTCOME), Step(QUANTITY)} & set(self.steps[start:]):
            self.fail("ceil takes only columns and numbers", "For whole packs, use step.")
        count = 1
        while self.take(","):
            self.comparison()
            self.steps.append(Step(name))
            count += 1
        self.expect(")")
        several = name in ("min", "max")
        if several != (count > 1):
            wanted = "two or more values" if several else "one value"
            self.fail(f"{name} is given {count}", f"It takes {wanted}.")
        self.steps += [Step(name)] * (not several)

    def unexpected(self) -> NoReturn:
        token, start = self.tokens[self.position]
        if not token:
            self.fail("it ends too soon", "A value or a closing bracket is missing.")
        hint = _TEXT_HINT if re.fullmatch(_TEXT, token) else _HINTS.get(token, _GENERAL_HINT)
        self.fail(f"{token!r} is out of place at character {start + 1}", hint)

    def fail(self, problem: str, hint: str) -> NoReturn:
        shown = self.text if len(self.text) < 100 else self.text[:97] + "..."
        raise CostsError(f"{self.where}: cannot read the formula {shown!r}: {problem}. {hint}")
