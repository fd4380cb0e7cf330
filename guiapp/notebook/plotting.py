"""`guiapp.plot` and `guiapp.animate`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from io import BytesIO
from numbers import Integral
from operator import index
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from guiapp.analysis import Analysis, analyse
from guiapp.core.errors import quoted
from guiapp.core.network import Network
from guiapp.core.notation import axis_names, listed, plural
from guiapp.draw import gif
from guiapp.draw.cells import Cell, default_layer
from guiapp.draw.export import LARGEST_SIDE, NATURAL, SMALLEST_SIDE, Drawing, Page
from guiapp.draw.field.picture import load_picture
from guiapp.draw.map.options import COLOURS, STYLES, MapLook
from guiapp.draw.render import paint_into
from guiapp.draw.sketch import Sketch
from guiapp.draw.sliding.options import Look
from guiapp.draw.theme import THEMES, Theme
from guiapp.draw.views import VIEWS, field_drawing, map_figure, sliding_figure
from guiapp.notebook import markup
from guiapp.notebook.markup import SHARPNESS

_LOOK = tuple(each.name for each in fields(Look))
# Where no view is named, the first that has all of the given options is drawn.
_OPTIONS = {
    "map": (*MapLook._fields, "depth"),
    "field": ("at", "picture"),
    "window": ("at", *_LOOK),
    "axis": ("at", "axis"),
    "growth": (),
}
_CHOICES: dict[str, Collection[str]] = {"style": STYLES, "colour": COLOURS, "axis": axis_names(3)}
# In less room than this a figure is shrunk, so that it loses no part.
_LEAST_ROOM = (640, 360)
_UNITS_AN_INCH = 96


def analysis_of(subject: Analysis | Network) -> Analysis:
    if isinstance(subject, Network):
        return analyse(subject)
    if not isinstance(subject, Analysis):
        hint = "For a model, call guiapp.analyse(model, input_shape=...) first."
        raise TypeError(f"This needs an analysis or a network, not {type(subject).__name__}. {hint}")
    return subject


def chosen(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be {listed(list(choices), 'or', 9)}, not {quoted(str(value))}.")
    return value


def _cell(at: int | Sequence[int] | None) -> Cell | None:
    if at is None:
        return None
    numbers: Any = (at,) if isinstance(at, Integral) else at
    try:
        return tuple(map(index, numbers))
    except TypeError:
        raise TypeError(f"at must be whole numbers such as (3, 4), not {at!r}.") from None


def _checked_size(size: Sequence[float]) -> tuple[int, int]:
    if len(size) != 2 or not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in size):
        raise ValueError(f"size must be a width and a height of {SMALLEST_SIDE} to {LARGEST_SIDE} pixels.")
    return round(size[0]), round(size[1])


def checked_view(view: str | None, options: Collection[str]) -> str:
    """The view that is asked for, or that the options imply, if they all suit it."""
    suitable = [each for each, own in _OPTIONS.items() if set(options) <= set(own)]
    view = chosen("view", view, VIEWS) if view is not None else suitable[0] if suitable else "map"
    for option in options:
        if option not in _OPTIONS[view]:
            if views := [f'"{each}"' for each, own in _OPTIONS.items() if option in own]:
                raise TypeError(f"{option} needs view={listed(views, 'or')}.")
            known = listed(_OPTIONS[view], most=12) or "none"
            raise TypeError(f"There is no option {quoted(option)}. The {view} view has {known}.")
    return view


def drawing_of(analysis: Analysis, view: str, layer: str, **options: Any) -> tuple[Drawing, tuple[float, float] | None]:
    """A figure, and its own size if it has one."""
    for name in options.keys() & _CHOICES.keys():
        chosen(name, options[name], _CHOICES[name])
    at = _cell(options.pop("at", None))
    if view == "map":
        if (depth := options.pop("depth", None)) is not None and not (isinstance(depth, int) and depth >= 1):
            raise ValueError("depth must be a whole number from 1.")
        figure = map_figure(analysis, MapLook(**options), depth)
        return partial(figure.draw, current=layer), figure.natural_size(layer)
    if view == "window":
        return partial(sliding_figure(analysis, layer, Look(**options), at).draw, cell=at), None
    picture = load_picture(options["picture"]) if "picture" in options else None
    return field_drawing(analysis, layer, view, at, options.get("axis"), picture), None


class _Drawn(Artist):
    """Lays a figure out anew for the room that its Axes has whenever it is drawn."""

    def __init__(self, drawing: Drawing, own_size: tuple[float, float] | None, theme: Theme) -> None:
        super().__init__()
        self._drawing, self._own_size, self._theme = drawing, own_size, theme
        self.set_in_layout(False)

    def sketch(self, width: float, height: float, opaque: bool) -> Sketch:
        least = self._own_size or _LEAST_ROOM
        scale = min(width / least[0], height / least[1])
        if not self._own_size:
            scale = min(scale, (width * height / (NATURAL[0] * NATURAL[1])) ** 0.5)
        sketch = Sketch(width / scale, height / scale, self._theme, opaque=opaque)
        self._drawing(sketch)
        return sketch

    def draw(self, renderer: RendererBase) -> None:
        if self.axes and self.get_visible() and min((box := self.axes.bbox).size) >= 1:
            # savefig(transparent=True) clears the Axes' colour while it draws.
            opaque = to_rgba(self.axes.get_facecolor())[3] > 0
            paint_into(renderer, self.sketch(float(box.width), float(box.height), opaque), box)


class _Plot(Figure):
    """A figure that a notebook shows without pyplot, which would load Qt to look for a backend."""

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, bytes], dict[str, dict[str, int]]]:
        output = BytesIO()
        self.savefig(output, format="png", dpi=_UNITS_AN_INCH * SHARPNESS)
        return {"image/png": output.getvalue()}, {"image/png": {"width": round(self.get_figwidth() * _UNITS_AN_INCH)}}


def plot(
    analysis: Analysis | Network, view: str | None = None, layer: str | None = None, ax: Axes | None = None, *,
    theme: str = "light", size: Sequence[float] | None = None, **options: Any,
) -> Figure:  # fmt: skip
    """Draw "map", "field", "window", "axis" or "growth" into `ax`, or into a new figure of `size` pixels.

    The options are those of `convscope draw`. For the map: style, colour, shapes, depth. For the field: at, picture.
    For the window: at, oblique, numbers, stamps, channels, matrix, filter. For the axis: at, axis. Without a view,
    they choose it.
    """
    options = {"colour" if name == "color" else name: value for name, value in options.items() if value is not None}
    analysis, view = analysis_of(analysis), checked_view(view, options)
    colours = THEMES[chosen("theme", theme, THEMES)]
    name = default_layer(analysis, view) if layer is None else analysis[layer].name
    drawing, own_size = drawing_of(analysis, view, name, **options)
    if ax is None:
        page = Page.around(own_size or NATURAL, colours, "pdf", SHARPNESS)
        width, height = _checked_size(size) if size else (page.width / SHARPNESS, page.height / SHARPNESS)
        figure = _Plot((width / _UNITS_AN_INCH, height / _UNITS_AN_INCH), _UNITS_AN_INCH, facecolor=colours.paper)
        figure.set_layout_engine("none")
        ax = figure.add_axes((0, 0, 1, 1))
    elif size:
        raise TypeError("size is for a new figure. With ax, the drawing fills the Axes.")
    for earlier in [artist for artist in ax.artists if isinstance(artist, _Drawn)]:
        earlier.remove()
    # The Axes stays on, so that it can have a title and labels.
    ax.set(xticks=[], yticks=[], facecolor=colours.paper)
    ax.spines[:].set_visible(False)
    ax.add_artist(_Drawn(drawing, own_size, colours))
    root = ax.get_figure(root=True)
    assert root
    return root


@dataclass(frozen=True)
class Gif:
    """A GIF that plays in a notebook."""

    gif: bytes = field(repr=False)
    layer: str
    frames: int
    steps: int
    width: int = field(repr=False)

    def __str__(self) -> str:
        part = f"{self.frames:,} of " * (self.frames < self.steps)
        return f"The window of {self.layer}, in {part}{plural(self.steps, 'step')}."

    def _repr_html_(self) -> str:
        caption = markup.line(str(self), style=markup.MUTED) * (self.frames < self.steps)
        return markup.block(markup.image(self.gif, "gif", self.width, str(self)), caption)


def animate(
    analysis: Analysis | Network, layer: str | None = None, *, at: int | Sequence[int] | None = None,
    speed: float = 2, frames: int = 100, theme: str = "light", size: Sequence[float] = NATURAL, **options: Any,
) -> Gif:  # fmt: skip
    """A layer's window sliding from `at`, for at most `frames` steps, `speed` a second. The options are `plot`'s."""
    checked_view("window", options)
    if not gif.SLOWEST <= speed <= gif.FASTEST:
        raise ValueError(f"speed must be from {gif.SLOWEST:g} to {gif.FASTEST:g} frames a second.")
    if index(frames) < 1:
        raise ValueError("frames must be a whole number from 1.")
    analysis, start, (width, height) = analysis_of(analysis), _cell(at), _checked_size(size)
    name = default_layer(analysis, "window") if layer is None else analysis[layer].name
    figure = sliding_figure(analysis, name, Look(**options), start)
    page = Page(width * SHARPNESS, height * SHARPNESS, THEMES[chosen("theme", theme, THEMES)])
    data = gif.gif_bytes(figure, page, speed, start, frames)
    steps = figure.animation.count if figure.animation else 0
    return Gif(data, name, min(frames, steps), steps, width)
