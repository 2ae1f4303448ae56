"""A decision tree as a diagram."""

from itertools import count

from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from prudent.errors import PrudentError
from prudent.models.trees.tree import Tree
from prudent.numerics.settings import check_whole
from prudent.report.canvas import BLUE, FAINT, MUTED, blank_figure, label_text

_MAX_DEPTH = 7  # 128 leaves already make a figure over a metre tall.
# In inches, at the font's size.
_FONT_SIZE, _LETTER, _BRANCH, _LINE = 9, 0.075, 0.62, 0.36


def plot_tree(model: object, *, depth: int = 4) -> Figure:
    """A `TreeClassifier` or `TreeRegressor`, from its root on the left, to `depth` splits."""
    if not isinstance(model, Tree):
        raise PrudentError(
            f"plot_tree draws a TreeClassifier or a TreeRegressor, not a {type(model).__name__}. "
            'Of a blend whose only member is "tree", pass its readable_.'
        )
    check_is_fitted(model)
    check_whole("depth", depth, 1, _MAX_DEPTH)
    boxes: list[tuple[float, float, str, bool]] = []
    branches: list[tuple[float, float, float, float, str]] = []
    lines = count()

    def place(index: int, left: float, level: int) -> float:
        text, children = model.node(index)
        if children and level == depth:
            text, children = f"… more splits ({model.rows_[index]:,.10g} rows)", ()
        text = label_text(text, 40 if children else 60)
        right = left + _LETTER * len(text)
        ends = [place(child, right + _BRANCH, level + 1) for child in children]
        y = sum(ends) / 2 if ends else next(lines)
        branches.extend((left, right, y, *end) for end in zip(ends, ("yes", "no"), strict=False))
        boxes.append((left, y, text, not children))
        return y

    place(0, 0.0, 0)
    width = max(left + _LETTER * len(text) for left, _, text, _ in boxes) + 0.2
    with blank_figure(_LINE * (leaves := next(lines)) + 0.2, width + 0.2) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.2, width), ylim=(leaves - 0.3, -0.8))
        axes.set_axis_off()
        for left, start, y, end, answer in branches:
            bend = start + _BRANCH / 4
            across = [left, bend, bend, start + _BRANCH]
            axes.plot(across, [y, y, end, end], color=MUTED, linewidth=0.9)
            axes.text(bend + 0.06, end - 0.1, answer, color=MUTED, fontsize=_FONT_SIZE - 1)
        for left, y, text, leaf in boxes:
            colours = {"fc": "#e3f0f8", "ec": BLUE} if leaf else {"fc": FAINT, "ec": MUTED}
            box = {"boxstyle": "round,pad=0.35", "lw": 0.7, **colours}
            axes.text(left, y, text, va="center", fontsize=_FONT_SIZE, bbox=box)
    return figure
