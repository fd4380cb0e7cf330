"""Small TFLite files, written operator by operator with the schema's own builders."""

import flatbuffers
import numpy as np
import tflite

SAME, VALID, RELU6 = 0, 1, 3
_TYPES = {"float32": 0, "int32": 2, "int8": 9}


class Lite:
    """Begins with an input `x`. An operator's inputs are earlier tensors' names, or the values of constants."""

    def __init__(self, shape):
        self.builder = flatbuffers.Builder()
        self.tensors, self.operators, self.codes, self.indices = [], [], [], {}
        self.buffers = [self._table("Buffer")]
        self._tensor("x", shape, "float32")

    def add(self, names, operator, *inputs, options=None, stored=(), dtype="float32", **settings):
        sources = [self.indices[each] if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [self._tensor(name, stored, dtype) for name in names.split()]
        code = getattr(tflite.BuiltinOperator, operator) if isinstance(operator, str) else operator
        self.codes.append(self._table("OperatorCode", DeprecatedBuiltinCode=min(code, 127), BuiltinCode=code))
        fields = {"Inputs": self._integers(sources), "Outputs": self._integers(outputs)}
        if options:
            kind = f"{options}Options"
            fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, kind)
            fields["BuiltinOptions"] = self._table(kind, **settings)
        self.operators.append(self._table("Operator", OpcodeIndex=len(self.operators), **fields))
        return self

    def conv(self, name, x, shape, padding=VALID, stride=1, **settings):
        weights, bias = np.ones(shape, "float32"), np.ones(shape[0], "float32")
        window = {"Padding": padding, "StrideH": stride, "StrideW": stride}
        return self.add(name, "CONV_2D", x, weights, bias, options="Conv2D", **window, **settings)

    def _constant(self, values):
        array = values if isinstance(values, np.ndarray) else np.array(values, "int32")
        self.buffers.append(self._table("Buffer", Data=self.builder.CreateByteVector(array.tobytes())))
        return self._tensor(f"constant{len(self.tensors)}", array.shape, array.dtype.name, len(self.buffers) - 1)

    def _tensor(self, name, shape, dtype, buffer=0):
        fields = {"Shape": self._integers([abs(size) for size in shape]), "ShapeSignature": self._integers(shape)}
        self.indices[name] = len(self.tensors)
        text = self.builder.CreateString(name)
        self.tensors.append(self._table("Tensor", Name=text, Type=_TYPES[dtype], Buffer=buffer, **fields))
        return self.indices[name]

    def _integers(self, values):
        return self.builder.CreateNumpyVector(np.array(values, "int32"))

    def _tables(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def _table(self, kind, **fields):
        getattr(tflite, f"{kind}Start")(self.builder)
        for name, value in fields.items():
            getattr(tflite, f"{kind}Add{name}")(self.builder, value)
        return getattr(tflite, f"{kind}End")(self.builder)

    def save(self, folder, signatures=0):
        ends = {"Inputs": self._integers([0]), "Outputs": self._integers([len(self.tensors) - 1])}
        body = self._table(
            "SubGraph", Tensors=self._tables(self.tensors), Operators=self._tables(self.operators), **ends
        )
        parts = {"OperatorCodes": self.codes, "Subgraphs": [body], "Buffers": self.buffers}
        parts["SignatureDefs"] = [self._table("SignatureDef") for _ in range(signatures)]
        root = self._table("Model", Version=3, **{name: self._tables(items) for name, items in parts.items()})
        self.builder.Finish(root, b"TFL3")
        (folder / "model.tflite").write_bytes(self.builder.Output())
        return folder / "model.tflite"
