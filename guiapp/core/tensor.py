"""What flows between layers."""

from functools import cache
from typing import NamedTuple

from guiapp.core.sizes import Dims, Size, product

LAYOUTS = ("channels_first", "channels_last")

BYTES_PER_ELEMENT = {
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "float64": 8,
    "int8": 1,
    "uint8": 1,
    "int16": 2,
    "uint16": 2,
    "int32": 4,
    "uint32": 4,
    "int64": 8,
    "uint64": 8,
    "bool": 1,
}


class Tensor(NamedTuple):
    dims: Dims
    dtype: str
    spatial: tuple[int, ...]
    """The axes that hold positions. They follow the data through permutes."""

    @property
    def memory(self) -> Size:
        """In bytes."""
        return product(self.dims) * BYTES_PER_ELEMENT[self.dtype]

    @property
    def spatial_dims(self) -> Dims:
        return tuple(self.dims[axis] for axis in self.spatial)

    @property
    def channel_axes(self) -> tuple[int, ...]:
        """The axes that a unit holds all of. The rest hold positions, or count samples, windows or heads."""
        return _channel_axes(len(self.dims), self.spatial)

    def resized(self, dims: Dims) -> "Tensor":
        return Tensor(dims, self.dtype, self.spatial)


@cache
def _channel_axes(rank: int, spatial: tuple[int, ...]) -> tuple[int, ...]:
    others = tuple(axis for axis in range(rank) if axis not in spatial)
    if rank == 1:
        # Flattened whole, so there is no batch axis to set apart.
        return others
    if len(others) <= 2 or (not spatial and rank <= 5):
        return others[1:]
    return (rank - 1,) if spatial and rank - 1 in others else ()


@cache
def spatial_axes(rank: int, channels_last: bool) -> tuple[int, ...]:
    if not 3 <= rank <= 5:
        return ()
    return tuple(range(1, rank - 1) if channels_last else range(2, rank))


def into_layout(rank: int, channels_last: bool) -> tuple[int, ...]:
    """The permute that brings data of the other layout into this one."""
    return (0, *range(2, rank), 1) if channels_last else (0, rank - 1, *range(1, rank - 1))
