"""`guiapp.explore`: a figure under sliders."""

from collections.abc import Callable
from functools import partial
from typing import Any

from guiapp.analysis import Analysis, analyse
from guiapp.core.blocks.variables import set_settings, written
from guiapp.core.errors import EditError, LoadError
from guiapp.core.layers.windowed import Windowed
from guiapp.core.network import Network
from guiapp.core.notation import as_one, show_per_axis
from guiapp.draw.cells import default_layer
from guiapp.draw.export import NATURAL, Drawing, Page, still
from guiapp.draw.sketch import Sketch
from guiapp.draw.sliding.figure import SlidingFigure
from guiapp.draw.sliding.options import Look
from guiapp.draw.theme import THEMES
from guiapp.draw.views import VIEWS, NoFigure
from guiapp.notebook import markup
from guiapp.notebook.markup import SHARPNESS
from guiapp.notebook.plotting import analysis_of, checked_view, chosen, drawing_of

try:
    import ipywidgets as widgets
except ImportError:
    raise ImportError("guiapp.explore needs ipywidgets. Install it with: pip install ipywidgets") from None

# The least and the usual greatest value.
_RANGES = {"kernel": (1, 9), "stride": (1, 4), "dilation": (1, 6), "padding": (0, 6), "output_padding": (0, 3)}
_LOOKS = {"style": {"description_width": "100px"}, "layout": {"width": "390px", "margin": "2px 0"}}


class Explorer(widgets.VBox):  # type: ignore[misc]
    """`network` and `analysis` are what the sliders have made; `sliders` holds those in sight by their labels."""

    def __init__(self, analysis: Analysis, layer: str, view: str, theme: str, options: dict[str, Any]) -> None:
        self.analysis = analysis
        self.sliders: dict[str, Any] = {}
        self._options = {view: options}
        self._page = Page(NATURAL[0] * SHARPNESS, NATURAL[1] * SHARPNESS, THEMES[theme])
        self._is_updating = False
        self.layer = widgets.Dropdown(options=list(analysis.steps), value=layer, description="layer", **_LOOKS)
        self.view = widgets.Dropdown(options=VIEWS, value=view, description="view", **_LOOKS)
        self.step = widgets.IntSlider(max=0, description="step", **_LOOKS)
        self.picture = widgets.Image(format="png", layout={"width": f"{NATURAL[0]}px", "max_width": "100%"})
        self.complaint, self.readout = widgets.HTML(), widgets.HTML()
        self._controls = widgets.Box(layout={"flex_flow": "row wrap", "max_width": f"{NATURAL[0]}px"})
        self._whole = self._network_sliders()
        self._own: dict[str, Any] = {}
        super().__init__([self._controls, self.complaint, self.picture, self.readout])
        self.layer.observe(lambda _: self._update(new_layer=True), "value")
        for widget in (self.view, self.step):
            widget.observe(lambda _: self._update(), "value")
        self._update(new_layer=True)

    @property
    def network(self) -> Network:
        return self.analysis.network

    def _slider(self, label: str, value: Any, least: int, most: int, edit: Callable[[Any], Network]) -> Any:
        if isinstance(value, int):
            slider = widgets.IntSlider(value, min(least, value), max(most, value), description=label, **_LOOKS)
        else:
            # A word such as "same", or a value for each axis, is the slider's first stop.
            first = show_per_axis(map(_joined, value)) if isinstance(value, tuple) else value or "as kernel"
            stops = [(first, value), *((str(number), number) for number in range(least, most + 1))]
            slider = widgets.SelectionSlider(options=stops, index=0, description=label, **_LOOKS)
        slider.observe(lambda change: self._apply(partial(edit, change.new)), "value")
        return slider

    def _network_sliders(self) -> dict[str, Any]:
        network, sliders = self.network, {}
        source = self.analysis.steps[network.first_input.name]
        sides = set(source.tensor.spatial_dims) if source.tensor else set()
        if len(sides) == 1 and isinstance(side := sides.pop(), int) and not written(network, source.layer.name):
            sliders["input size"] = self._slider("input size", side, 1, max(2 * side, 16), self._resized)
        for name, value in network.variables.items():
            sliders[f"variable {name}"] = self._slider(name, value, 1, max(2 * value, 4), partial(self._varied, name))
        return sliders

    def _resized(self, side: int) -> Network:
        source = self.network.first_input
        tensor = self.analysis.steps[source.name].tensor
        spatial = tensor.spatial if tensor else ()
        return self.network.with_input_shape(
            [side if axis in spatial else size for axis, size in enumerate(source.shape)]
        )

    def _varied(self, name: str, value: int) -> Network:
        return self.network.with_variables(**{name: value})

    def _changed(self, setting: str, value: Any) -> Network:
        return set_settings(self.network, [self.layer.value], **{setting: value})

    def _layer_sliders(self) -> dict[str, Any]:
        layer, sliders = self.network[self.layer.value], {}
        if isinstance(layer, Windowed):
            for setting, (least, most) in _RANGES.items():
                # What is written as an expression follows its variables.
                if setting in layer.settings and setting not in written(self.network, layer.name):
                    value, label = as_one(getattr(layer, setting)), setting.replace("_", " ")
                    sliders[label] = self._slider(label, value, least, most, partial(self._changed, setting))
        return sliders

    def _apply(self, edit: Callable[[], Network]) -> None:
        try:
            self.analysis = analyse(edit(), self.analysis.runtime.id)
        except (EditError, LoadError, ValueError) as error:
            self.complaint.value = markup.block(markup.line(str(error), "Not applied:", markup.SEVERITY["error"]))
        else:
            self._update()

    def _update(self, new_layer: bool = False) -> None:
        if self._is_updating:
            return
        self._is_updating = True
        try:
            if self.layer.options != (names := tuple(self.analysis.steps)):
                name = self.layer.value
                self.layer.options, new_layer = names, new_layer or name not in names
                self.layer.value = name if name in names else default_layer(self.analysis, self.view.value)
            if new_layer:
                for slider in self._own.values():
                    slider.close()
                self._own = self._layer_sliders()
            self._show(self.layer.value, self.view.value)
        finally:
            self._is_updating = False

    def _show(self, layer: str, view: str) -> None:
        options = self._options.get(view, {})
        self.sliders = self._own | self._whole
        if view == "window":
            figure = SlidingFigure(self.analysis, layer, Look(**options))
            cell = None
            if figure.animation:
                self.step.max = figure.animation.count - 1
                self.sliders["step"], cell = self.step, figure.animation.cell(self.step.value)
            drawing: Drawing = partial(figure.draw, cell=cell)
        else:
            try:
                drawing, _ = drawing_of(self.analysis, view, layer, **options)
            except NoFigure as error:
                drawing = partial(Sketch.message, title=str(error))
        self._controls.children = [self.layer, self.view, *self.sliders.values()]
        self.picture.value = still(drawing, self._page, "png")
        self.complaint.value, self.readout.value = "", self.analysis[layer]._repr_html_()


def _joined(entry: int | tuple[int, ...]) -> str:
    return "|".join(map(str, entry)) if isinstance(entry, tuple) else str(entry)


def explorer(
    network: Network | Analysis, view: str | None, layer: str | None, theme: str, options: dict[str, Any]
) -> Explorer:
    if "at" in options:
        raise TypeError("explore has no option at, since the sliders change which units there are.")
    analysis, view = analysis_of(network), checked_view(view or (None if options else "window"), options)
    name = default_layer(analysis, view) if layer is None else analysis[layer].name
    return Explorer(analysis, name, view, chosen("theme", theme, THEMES), options)
