"""`convscope draw`."""

import argparse
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from guiapp.analysis import Analysis
from guiapp.cli import values
from guiapp.cli.common import add_network_arguments, analysis_of, layer_named, parse_depth, status_of
from guiapp.cli.streams import STANDARD, Output, UsageError, add_output_arguments, named_format, read_with, tell
from guiapp.core.errors import quoted
from guiapp.core.notation import axis_names, parse_item, show_shape, split_list
from guiapp.draw import gif
from guiapp.draw.cells import Cell, default_layer
from guiapp.draw.export import LARGEST_SIDE, SLIDE, SMALLEST_SIDE, STILL_FORMATS, Drawing, Page, still
from guiapp.draw.field.figure import FieldFigure
from guiapp.draw.field.picture import Picture, load_picture
from guiapp.draw.map.figure import MapFigure
from guiapp.draw.map.options import COLOURS, STYLES, MapLook
from guiapp.draw.sliding.figure import SlidingFigure
from guiapp.draw.sliding.options import Look
from guiapp.draw.steps import MOST_STEPS, NoAnimation, field_steps, pdf_of, window_steps
from guiapp.draw.theme import THEMES
from guiapp.draw.views import VIEWS, NoFigure, check_unit, field_drawing, map_figure, sliding_figure
from guiapp.formats.outputs import sealed

_FORMATS = (*STILL_FORMATS, "gif")
_MAP_OPTIONS = ("style", "colour", "depth", "shapes")
_SWITCHES = ("oblique", "numbers", "stamps", "channels", "matrix")
_WINDOW_OPTIONS = (*_SWITCHES, "filter", *values.OPTIONS)


def _whole_numbers(text: str) -> Cell:
    items = [parse_item(item) for item in split_list(text)]
    numbers = tuple(item for item in items if isinstance(item, int))
    if not numbers or len(numbers) < len(items):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a list of whole numbers")
    return numbers


def _size(text: str) -> Cell:
    sides = _whole_numbers(text)
    if len(sides) != 2 or not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in sides):
        raise argparse.ArgumentTypeError(f"give a width and a height of {SMALLEST_SIDE} to {LARGEST_SIDE} pixels")
    return sides


def _between(least: float, most: float, kind: type[float] = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least:g} to {most:g}")
        return value

    return number


def configure(parser: argparse.ArgumentParser) -> None:
    add_network_arguments(parser)
    add = parser.add_argument
    add_output_arguments(parser, "a .png, .svg, .pdf or .gif file; - is standard output", required=True)
    add("--format", choices=_FORMATS, type=str.lower, help="by default OUT's ending, or png for a pipe")
    add("--view", choices=VIEWS, type=str.lower, help="by default field, or window for a GIF or a window's option")
    add("--layer", metavar="NAME", help="by default the first that does not fit, or else the last with a map")
    add("--at", metavar="CELL", type=_whole_numbers, help="the unit, such as 3,4; a GIF starts there")
    add("--axis", choices=axis_names(3), type=str.lower, help="the axis view's axis; by default the last")
    add("--picture", metavar="IMAGE", help="a picture to lay under the receptive field, or for the window to filter")
    add = parser.add_argument_group("the page").add_argument
    add("--size", metavar="WxH", type=_size, help=f"in pixels; by default {show_shape(SLIDE, 'x')}, or a map's own")
    add("--zoom", type=_between(0.5, 16), help="how much type and lines are enlarged; by default as on a slide")
    add("--theme", choices=THEMES, type=str.lower, default="light")
    add("--transparent", action="store_true", help="no background; not for a GIF")
    add("--no-captions", dest="captions", action="store_false", help="no title, sentences or legend")
    add("--steps", action="store_true", help="a PDF with a page for each step of the window, or layer of the field")
    add = parser.add_argument_group("the map").add_argument
    add("--style", choices=STYLES, type=str.lower, help="by default boxes")
    add("--colour", "--color", choices=COLOURS, type=str.lower, help="what the colours show; by default type")
    add(
        "--depth",
        metavar="N",
        type=parse_depth,
        help="the levels of blocks to show, or all; by default a screenful",
    )
    add("--shapes", action="store_true", help="edges show the shapes that they carry")
    add = parser.add_argument_group("the sliding window").add_argument
    add("--oblique", action="store_true", help="the output floats over the input")
    add("--numbers", action="store_true", help="small values, and the arithmetic on them")
    add("--stamps", action="store_true", help="a transposed layer as stamps, with their overlap counts")
    add("--channels", action=argparse.BooleanOptionalAction, help="volumes, or with --numbers the sum over channels")
    add("--matrix", action="store_true", help="a small convolution as a matrix, beside its transpose")
    add("--filter", metavar="N", type=_between(0, sys.maxsize, int), help="the output channel on show; by default 0")
    add("--speed", type=_between(gif.SLOWEST, gif.FASTEST), help="GIF frames a second; by default 2, for a field 1")
    add("--frames", metavar="N", type=_between(1, MOST_STEPS["gif"], int), help="end a GIF, or --steps, after so many")
    values.add_value_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        return _draw(arguments)
    except NoAnimation as error:
        raise UsageError(str(error)) from None
    except NoFigure as error:
        raise UsageError("--" * error.names_option + str(error)) from None


def _draw(arguments: argparse.Namespace) -> int:
    file_format = _format(arguments)
    view = _view(arguments, file_format)
    if arguments.file == arguments.picture == STANDARD:
        raise UsageError("Standard input cannot be both FILE and the picture.")
    output = Output(
        arguments, [arguments.file, arguments.picture, *values.files_in(arguments)], is_text=file_format == "svg"
    )
    analysis = analysis_of(arguments)
    layer = layer_named(analysis, arguments.layer) if arguments.layer else default_layer(analysis, view)
    if view == "window":
        if not arguments.layer and (arguments.weights or arguments.bias or arguments.matrix) and not analysis.errors:
            layer = next((each.name for each in analysis.network.layers[::-1] if each.convolves), layer)
        analysis = values.with_values(arguments, analysis, layer)
    size = arguments.size or SLIDE
    page = Page(size[0], size[1], THEMES[arguments.theme], arguments.zoom)
    is_cropped = view == "map" and not arguments.size
    if not is_cropped and min(page.width, page.height) < page.scale * SMALLEST_SIDE:
        raise UsageError(f"A zoom of {page.scale:.3g} leaves no room on {show_shape(size)}. Lower --zoom.")
    for name, fault in analysis.errors.items():
        tell(f"error at {name}: {fault.message}")
    if whole := _map(arguments, analysis) if view == "map" else None:
        page = Page.around(whole.natural_size(layer), page.theme, file_format, page.zoom) if is_cropped else page
    page = replace(page, captions=arguments.captions, opaque=not arguments.transparent)
    if whole:
        data = still(partial(whole.draw, current=layer), page, file_format)
    elif file_format == "gif" or arguments.steps:
        if analysis.steps[layer].tensor is None:
            tell(f"convscope: The shape of {layer} is not known, so there is nothing to animate.")
            return status_of(analysis)
        data = _stepped(arguments, analysis, layer, view, page)
    elif view == "window":
        data = still(partial(_sliding(arguments, analysis, layer).draw, cell=arguments.at), page, file_format)
    else:
        data = still(_drawing(arguments, analysis, layer, view), page, file_format)
    output.write(sealed(data, file_format))
    return status_of(analysis)


def _stepped(arguments: argparse.Namespace, analysis: Analysis, layer: str, view: str, page: Page) -> bytes:
    if view == "window":
        steps = window_steps(_sliding(arguments, analysis, layer), arguments.at)
    else:
        check_unit(analysis, layer, arguments.at)
        steps = field_steps(FieldFigure(analysis, layer, _picture(arguments)), arguments.at)
    steps, speed = steps.first(arguments.frames), arguments.speed or (2 if view == "window" else 1)
    try:
        return pdf_of(steps, page) if arguments.steps else gif.gif_of(steps, page, speed)
    except NoAnimation as error:
        raise UsageError(f"{error} Ask for fewer with --frames.") from None


def _picture(arguments: argparse.Namespace) -> Picture | None:
    return read_with(load_picture, arguments.picture) if arguments.picture else None


def _format(arguments: argparse.Namespace) -> str:
    name = arguments.output
    if named := named_format(arguments, _FORMATS):
        return named
    with suppress(OSError):
        if name == STANDARD or Path(name).is_fifo() or Path(name).is_char_device():
            return "png"
    raise UsageError(f"{name} must end in .png, .svg, .pdf or .gif.")


def _view(arguments: argparse.Namespace, file_format: str) -> str:
    """The view that is asked for, if the other options suit it."""
    for_window = [f"--{name}" for name in _WINDOW_OPTIONS if getattr(arguments, name)]
    has_steps = file_format == "gif" or arguments.steps
    for_map = any(getattr(arguments, name) for name in _MAP_OPTIONS)
    implied = "window" if for_window else "map" if for_map else "axis" if arguments.axis else "field"
    view: str = arguments.view or ("window" if has_steps else implied)
    if has_steps and view not in ("window", "field"):
        raise UsageError(f"{'--steps' if arguments.steps else 'A GIF'} needs --view window or --view field.")
    if for_window and view != "window":
        raise UsageError(f"{for_window[0]} needs --view window.")
    if arguments.picture and view not in ("field", "window"):
        raise UsageError("--picture needs --view field or --view window.")
    if arguments.picture and arguments.data:
        raise UsageError("--picture and --data both give the input. Leave one out.")
    for option, needed in (("axis", "axis"), *((name, "map") for name in _MAP_OPTIONS)):
        if getattr(arguments, option) and view != needed:
            raise UsageError(f"--{option} needs --view {needed}.")
    if view == "map" and arguments.at:
        raise UsageError("--at names a unit, and the map shows none.")
    if arguments.shapes and arguments.style == "volumes":
        raise UsageError("--shapes needs --style boxes. Volumes have their shapes in their captions.")
    if arguments.speed and file_format != "gif":
        raise UsageError("--speed needs a .gif file.")
    if arguments.frames and not has_steps:
        raise UsageError("--frames needs a .gif file, or --steps.")
    if arguments.steps and file_format != "pdf":
        raise UsageError("--steps needs a .pdf file.")
    if arguments.transparent and file_format == "gif":
        raise UsageError("--transparent needs a .png, .svg or .pdf file.")
    return view


def _map(arguments: argparse.Namespace, analysis: Analysis) -> MapFigure:
    look = MapLook(arguments.style or "boxes", arguments.colour or "type", arguments.shapes)
    return map_figure(analysis, look, arguments.depth)


def _sliding(arguments: argparse.Namespace, analysis: Analysis, layer: str) -> SlidingFigure:
    look = Look(**{name: getattr(arguments, name) for name in _SWITCHES}, filter=arguments.filter or 0)
    figure = sliding_figure(analysis, layer, look, arguments.at)
    # Numbers that are given are meant to be seen.
    if any(getattr(arguments, name) for name in values.OPTIONS) and not figure.panels:
        return SlidingFigure(analysis, layer, replace(look, numbers=True))
    return figure


def _drawing(arguments: argparse.Namespace, analysis: Analysis, layer: str, view: str) -> Drawing:
    return field_drawing(analysis, layer, view, arguments.at, arguments.axis, _picture(arguments))
