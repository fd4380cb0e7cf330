"""A link together with the tensors at its ends. Alike layers share one, and with it what was worked out for it."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache, wraps
from typing import Any, TypeAlias, TypeVar

from guiapp.core.links.link import IDENTITY, WHOLE, Channels, Link, Route
from guiapp.core.tensor import Tensor

_Key = TypeVar("_Key", bound=Hashable)
_Answer = TypeVar("_Answer")

_MAX_ANSWERS = 24
# Sets of cells on longer axes would take too much room.
_LONGEST_REMEMBERED = 20_000


class Passage:
    """Compared by identity."""

    def __init__(self, link: Link, tensor: Tensor, out: Tensor) -> None:
        self.link, self.tensor, self.out = link, tensor, out
        self.routes = link.routes or tuple(map(Route, range(len(tensor.dims))))
        self.answers: dict[Any, Any] = {}

    @cached_property
    def is_small(self) -> bool:
        return all(size < _LONGEST_REMEMBERED for size in self.tensor.dims + self.out.dims if isinstance(size, int))

    @cached_property
    def keeps_positions(self) -> bool:
        """Whether each position reads only itself, as in a 1 × 1 convolution."""
        spatial = self.tensor.spatial
        return spatial == self.out.spatial and all(self.routes[axis] == (axis, ()) for axis in spatial)

    @cached_property
    def only_moves(self) -> bool:
        """A reshape or a permute."""
        return all(not maps and (self.link.rearrangement or source is not None) for source, maps in self.link.routes)

    @cached_property
    def keeps_channels(self) -> bool:
        """Whether no channels of the input become units of their own."""
        tensor, out, regroups = self.tensor, self.out, self.link.rearrangement
        if regroups and any(maps for _, maps in self.routes):
            return tensor.channel_axes == out.channel_axes and self.link.channels is Channels.PLACES
        places = [self.routes[axis].source for axis in tensor.channel_axes if tensor.dims[axis] != 1]
        return self.flattens or all(place in out.channel_axes or (place is None and not regroups) for place in places)

    @cached_property
    def keeps_units(self) -> bool:
        """Whether the output has just the channels of the input, so that a reshape or a permute moves whole units."""
        tensor, out = self.tensor, self.out
        places = {self.routes[axis].source for axis in tensor.channel_axes if tensor.dims[axis] != 1}
        return places == {axis for axis in out.channel_axes if out.dims[axis] != 1}

    @cached_property
    def mixes(self) -> bool:
        """Whether every channel of the output reads all those of the input."""
        return self.link.channels is Channels.MIXES or self.on_channels is Channels.MIXES

    @cached_property
    def flattens(self) -> bool:
        """Whether each sample becomes a single unit."""
        return not self.out.spatial and len(self.out.dims) == 2 and self.out.dims[:1] == self.tensor.dims[:1]

    @cached_property
    def on_channels(self) -> Channels:
        """What becomes of the axes that hold no positions. PICKS unless they are all kept, mixed or stacked."""
        spatial, routes = self.tensor.spatial, self.routes
        if (
            self.link.rearrangement
            or not spatial
            or 0 in spatial
            or spatial != self.out.spatial
            or routes[0] != (0, ())
        ):
            return Channels.PICKS
        if any(routes[axis].source not in (axis, None) for axis in spatial):
            return Channels.PICKS
        across = {axis: route for axis, route in enumerate(routes) if axis and axis not in spatial}
        if all(route == (axis, ()) for axis, route in across.items()):
            return Channels.KEEPS
        if all(route == WHOLE for route in across.values()):
            return Channels.MIXES
        return Channels.PLACES if self.link.channels is Channels.PLACES and self.keeps_positions else Channels.PICKS

    @cached_property
    def passes_channels(self) -> tuple[int, ...]:
        """Its channel axes, if positions that have all their channels read just the same ones. Otherwise none."""
        passes = self.keeps_positions and not self.link.bound and self.on_channels is not Channels.PICKS
        passes = passes and len(self.out.dims) == len(self.tensor.dims)
        return tuple(axis for axis in range(1, len(self.routes)) if passes and axis not in self.tensor.spatial)


# A layer's sources, each with the way from it. None where every cell reads just itself.
Ways: TypeAlias = tuple[tuple[str, Passage | None], ...]

_shared = lru_cache(maxsize=2048)(Passage)


def passage_for(link: Link, tensor: Tensor, out: Tensor) -> Passage | None:
    return None if link is IDENTITY and tensor.spatial == out.spatial else _shared(link, tensor, out)


def remembered(question: Callable[[Passage, _Key], _Answer]) -> Callable[[Passage, _Key], _Answer]:
    """Keeps a function's latest answers with the passage. It may depend on nothing but its arguments."""

    @wraps(question)
    def ask(passage: Passage, key: _Key) -> _Answer:
        answers = passage.answers
        answer: _Answer | None = answers.get((question, key))
        if answer is None:
            answer = question(passage, key)
            if passage.is_small:
                if len(answers) >= _MAX_ANSWERS:
                    answers.clear()
                answers[question, key] = answer
        return answer

    return ask
