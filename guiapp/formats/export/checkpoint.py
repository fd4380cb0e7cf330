"""Keeping the attribute paths of an imported PyTorch model, so that its checkpoint loads into the export."""

import json
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from guiapp.core.layer import Layer
from guiapp.core.sizes import Dims
from guiapp.core.stored import NORMS, PARAMETER, StateEntry, norm_keys
from guiapp.formats.export.script import CodeLine
from guiapp.formats.export.target import Refusal

_LONGEST_LIST = 10_000
_NORMED = re.compile(rf"({'|'.join(map(re.escape, NORMS))}) dim=(-?[0-9])")
UNSET = 'float("nan")'


class _Attribute(NamedTuple):
    made: str
    kind: str
    """Empty for a module; else as in a `StateEntry`."""
    layer: str | None


class Checkpoint:
    """The modules and tensors of an export, by their dotted paths in the original."""

    def __init__(self, layers: Sequence[Layer], reserved: frozenset[str]) -> None:
        """`reserved` are the attributes that every module has. A path with one of them cannot come from a model."""

        def is_possible(key: str) -> bool:
            return all(part and part not in reserved and not part.endswith("__") for part in key.split("."))

        self._entries: dict[str, StateEntry] = {}
        self._same: dict[str, str] = {}
        self._roles: dict[str, dict[str, str]] = {}
        self._homes: dict[str, str] = {}
        """By layer, the path of the module that it is the main work of."""
        for layer in layers:
            for entry in layer.state:
                key, _, _, role = entry
                if is_possible(key):
                    self._entries.setdefault(key, entry)
                    if not layer.is_input:
                        self._roles.setdefault(layer.name, {})[role] = key
                    elif role:
                        self._same[key] = role
            if layer.module and layer.name.startswith(layer.module) and is_possible(layer.module):
                self._homes[layer.name] = layer.module
        self._children: dict[str, set[str]] = {}
        for key in (*self._entries, *self._homes.values()):
            while key:
                key, _, name = key.rpartition(".")
                self._children.setdefault(key, set()).add(name)
        self._holders = {key.rsplit(".", n)[0] for key in self._entries for n in range(1, key.count(".") + 1)}
        self._lists = {path: size for path, names in self._children.items() if (size := self._length(path, names))}
        self._attributes: dict[str, _Attribute] = {}
        self._provided: set[str] = set()
        """The keys that are declared, or that a declared module makes itself."""
        self._inner: set[str] = set()
        """The modules that a norm makes itself."""
        self._unset: set[str] = set()
        """The buffers that the pass uses, and whose values only the checkpoint has."""
        self._first: dict[str, tuple[str, Dims]] = {}
        """For each tensor, the key under which it was first declared, and its shape."""

    def _length(self, path: str, names: set[str]) -> int:
        """That of a list of modules, or 0 if this is none."""
        if not path or not all(name.isascii() and name.isdigit() and len(name) < 5 for name in names):
            return 0
        is_list = all(name == str(int(name)) and f"{path}.{name}" not in self._entries for name in names)
        return min(max(map(int, names)) + 1, _LONGEST_LIST) * is_list

    @property
    def roots(self) -> set[str]:
        return self._children.get("", set())

    def roles(self, layer: Layer) -> dict[str, str]:
        return self._roles.get(layer.name, {})

    def code(self, path: str) -> str:
        if not path:
            return "self"
        parent, _, name = path.rpartition(".")
        if self._is_list(parent):
            return f"{self.code(parent)}[{name}]"
        return f"{self.code(parent)}.{name}" if _is_plain(name) else f"getattr({self.code(parent)}, {_quoted(name)})"

    def _is_list(self, path: str) -> bool:
        return path in self._lists

    def _is_free(self, path: str, made: str) -> bool:
        known = self._attributes.get(path)
        return bool(path) and path not in self._entries and path not in self._lists and (not known or known[0] == made)

    def placed(self, layer: Layer, made: str, has_weights: bool, is_sealed: bool = False) -> str | None:
        """A module in the place of the one that a layer came from, if no tensor of the layer's is known by name.

        A sealed one, such as an LSTM, makes all the keys below it.
        """
        path = self._homes.get(layer.name, "")
        suffix = layer.name[len(path) :]
        is_main = not suffix or is_sealed or (suffix[0] == "_" and suffix[1:].isdigit())
        if not (is_main and self._is_free(path, made)) or (has_weights and path in self._attributes):
            return None
        if path in self._holders:
            if not is_sealed:
                return None
            own = [key for key in self._entries if key.startswith(f"{path}.")]
            if any(key.endswith(("_v", "_orig")) or ".parametrizations." in key for key in own if "bias_v" not in key):
                raise Refusal("Its weights are computed in a way that is not kept. Remove the norm or parametrization.")
            self._provided.update(own)
        self._attributes.setdefault(path, _Attribute(made, "", layer.name))
        return self.code(path)

    def module(self, layer: Layer, made: str, shapes: Mapping[str, Dims | None]) -> str | None:
        """One of PyTorch's modules, if the layer's tensors lie in the original as they do in that."""
        roles = self.roles(layer)
        if found := next(filter(None, map(_NORMED.fullmatch, roles)), None):
            return self._normed(layer, made, shapes, found)
        held = {role: shape for role, shape in shapes.items() if shape is not None and role in roles}
        if not held:
            return None
        for path in (self._homes.get(layer.name, ""), roles[next(iter(held))].rpartition(".")[0]):
            keys = {role: f"{path}.{role}" for role in shapes}
            # An edit may have switched off the bias of a convolution. A norm applies a tensor that it lacks itself.
            dropped = {keys["bias"]} if "bias" in roles and not layer.type.endswith("norm") and held else set()
            others = {keys[role] for role in shapes if role not in held} - dropped
            if not self._is_free(path, made) or not others.isdisjoint(self._entries):
                continue
            if all(self._stands_for(keys[role], roles[role], role, shape) for role, shape in held.items()):
                if path not in self._attributes:
                    self._attributes[path] = _Attribute(made, "", layer.name)
                    for role, shape in held.items():
                        self._claim(keys[role], shape, layer.name)
                    self._provided |= dropped
                return self.code(path)
        return None

    def _normed(self, layer: Layer, made: str, shapes: Mapping[str, Dims | None], role: re.Match[str]) -> str:
        """The module under the weight norm or spectral norm that the original has."""
        norm, dim, roles, shape = role[1], int(role[2]), self.roles(layer), shapes.get("weight") or ()
        path = roles[role[0]].removesuffix(norm_keys(norm, ".")[0])
        keys, bias = norm_keys(norm, f"{path}."), f"{path}.bias"
        is_spectral = "spectral" in norm
        usual = int(is_spectral and made.startswith("nn.ConvTranspose"))
        made = f"nn.utils.{norm}({made}{f', dim={dim if is_spectral or dim != -1 else None}' * (dim != usual)})"
        is_own = all(key in self._entries for key in keys) and self._is_free(path, made)
        if "bias" in roles or bias in self._entries:
            is_own &= self._original(bias) == self._original(roles.get("bias", ""))
        if not is_own or not -len(shape) <= dim < len(shape):
            raise Refusal(f"Its {norm} cannot be written on a module of its own. Remove the norm from the model.")
        if path not in self._attributes:
            self._attributes[path] = _Attribute(made, "", layer.name)
            self._inner.update(f"{path}.parametrizations{end}" for end in ("", ".weight", ".weight.0") if "." in norm)
            for key in keys:
                self._claim(key, shape if key == keys[0] else self._entries[key][1], layer.name)
            if "bias" in roles:
                if sizes := shapes.get("bias"):
                    self._claim(bias, sizes, layer.name)
                self._provided.add(bias)
        return self.code(path)

    def _stands_for(self, key: str, used: str, role: str, shape: Dims) -> bool:
        if key not in self._entries or self._original(key) != self._original(used):
            return False
        _, stored, kind, _ = self._entries[key]
        is_view = stored != shape and prod(stored) == prod(shape)
        return not is_view and (kind == PARAMETER) == (role in ("weight", "bias"))

    def _original(self, key: str) -> str:
        return self._same.get(key, key)

    def _claim(self, key: str, shape: Dims, layer: str | None) -> bool:
        """Whether this is the first that is heard of the tensor. Another name for it is tied to the first."""
        first, known = self._first.setdefault(self._original(key), (key, shape))
        if known != shape:
            raise Refusal(f"It shares {first} with an earlier layer, but needs it in another shape.")
        if first != key and key not in self._provided:
            self._attributes[key] = _Attribute(self.code(first), self._entries[key][2], layer)
        is_new = first == key and key not in self._provided
        self._provided.add(key)
        return is_new

    def tensor(self, layer: Layer, role: str, shape: Dims, fill: str | None) -> str:
        """A bare parameter or buffer. Without a `fill` it starts at random."""
        key = self.roles(layer)[role]
        stored = self._entries[key][1]
        if (kind := self._entries[key][2]) != PARAMETER and (fill == UNSET or role in ("weight", "bias")):
            # A mask of ones would pass for the model without anyone noticing.
            fill = UNSET if "float" in kind else "0.0"
            self._unset.add(key)
        elif fill == UNSET:
            fill = "1.0"
        own = stored if prod(stored) == prod(shape) else shape
        self._declare(key, own, fill, layer.name)
        return self.code(key) if own == shape else f"{self.code(key)}.view({_sizes(shape)})"

    def _declare(self, key: str, shape: Dims, fill: str | None, layer: str | None) -> None:
        if self._claim(key, shape, layer):
            kind, sizes = self._entries[key][2], _sizes(shape)
            dtype = f", dtype=torch.{kind}" * (kind not in (PARAMETER, "float32"))
            start = {"0.0": f"zeros({sizes}", "1.0": f"ones({sizes}"}.get(fill or "", f"full({sizes}, {fill}")
            made = f"torch.{start}{dtype})" if fill else f"torch.randn({sizes}) * 0.02"
            self._attributes[key] = _Attribute(f"nn.Parameter({made})" if kind == PARAMETER else made, kind, layer)

    def lines(self) -> list[CodeLine]:
        """For the constructor."""
        done = {"", *self._inner}
        lines = [line for path in self._attributes for line in self._lines(path, done)]
        for key, (_, stored, _, _) in self._entries.items():
            if key not in self._provided:
                self._declare(key, self._first.get(self._original(key), (key, stored))[1], "0.0", None)
        if rest := [line for path in self._attributes for line in self._lines(path, done)]:
            lines += [CodeLine("# The checkpoint also holds these."), *rest]
        return lines

    def _lines(self, path: str, done: set[str]) -> Iterator[CodeLine]:
        if path in done:
            return
        done.add(path)
        parent, _, name = path.rpartition(".")
        yield from self._lines(parent, done)
        empty = f"nn.ModuleList(nn.Module() for _ in range({self._lists[path]}))" if self._is_list(path) else ""
        made, kind, layer = self._attributes.get(path) or _Attribute(empty or "nn.Module()", "", None)
        if path in self._unset:
            yield CodeLine("# Training does not learn these values: load the checkpoint, or fill them in.", layer)
        if kind not in ("", PARAMETER):
            yield CodeLine(f"{self.code(parent)}.register_buffer({_quoted(name)}, {made})", layer)
        elif not (self._is_list(parent) or _is_plain(name)):
            yield CodeLine(f"setattr({self.code(parent)}, {_quoted(name)}, {made})", layer)
        elif not (self._is_list(parent) and made == "nn.Module()"):
            yield CodeLine(f"{self.code(path)} = {made}", layer)


def _is_plain(name: str) -> bool:
    """Python would rewrite a name that is not ASCII, or that begins with two underscores."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("__")


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if name.isprintable() else ascii(name)


def _sizes(shape: Dims) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"
