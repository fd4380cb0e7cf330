"""Small OpenVINO IR files, written layer by layer."""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

_TYPES = {"float32": "f32", "float64": "f64", "int64": "i64", "int8": "i8"}


class Ir:
    """Begins with an input `x`. A layer's inputs are earlier layers' names, or the values of constants."""

    def __init__(self, shape):
        self.net = Element("net", name="model", version="11")
        self.layers, self.edges = SubElement(self.net, "layers"), SubElement(self.net, "edges")
        self.weights, self.ports = b"", {}
        self.add("x", "Parameter", shape=shape, element_type="f32")

    def add(self, name, type, /, *inputs, opset=1, outputs=1, stored=(), **attributes):
        sources = [self.ports[each if isinstance(each, str) else self._constant(each)] for each in inputs]
        number = str(len(self.layers))
        layer = SubElement(self.layers, "layer", id=number, name=name, type=type, version=f"opset{opset}")
        SubElement(layer, "data", {key: _written(value) for key, value in attributes.items()})
        takes, gives = SubElement(layer, "input"), SubElement(layer, "output")
        for index, (source, port) in enumerate(sources):
            SubElement(takes, "port", id=str(index))
            ends = {"from-layer": source, "from-port": port, "to-layer": number, "to-port": str(index)}
            SubElement(self.edges, "edge", ends)
        for index in range(outputs):
            key, own = f"{name}:{index}" if index else name, str(len(sources) + index)
            port = SubElement(gives, "port", id=own, precision="FP32", names=key)
            for size in stored:
                SubElement(port, "dim").text = str(size)
            self.ports[key] = number, own
        self.last = name
        return self

    def _constant(self, values):
        array, name = np.asarray(values), f"Constant_{len(self.layers)}"
        place = {"offset": len(self.weights), "size": array.nbytes}
        self.add(name, "Const", element_type=_TYPES[array.dtype.name], shape=array.shape, **place)
        self.weights += array.tobytes()
        return name

    def save(self, folder):
        self.add("result", "Result", self.last, outputs=0)
        (folder / "model.bin").write_bytes(self.weights)
        (folder / "model.xml").write_bytes(tostring(self.net, xml_declaration=True, encoding="utf-8"))
        return folder / "model.xml"


def _written(value):
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
