"""FSRCNN and ESPCN on ONNX Runtime, with random weights, for timing only."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# (output channels, kernel width) of the hidden layers. Both end in a 3x3 sub-pixel
# layer: the cheapest form of FSRCNN's 9x9 deconvolution, so the peer is not slowed.
LAYERS = {
    "FSRCNN": [(56, 5), (12, 1), (12, 3), (12, 3), (12, 3), (12, 3), (56, 1)],
    "ESPCN": [(64, 5), (32, 3)],
}


def network(name, scale, threads, activation="PRelu"):
    """Return a function that enlarges a 2-D array with the named network."""
    rng = np.random.default_rng(0)
    nodes, weights, source, channels = [], [], "input", 1

    def constant(shape, spread):
        values = rng.normal(0, spread, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def add(operator, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    for index, (width, size) in enumerate([*LAYERS[name], (scale**2, 3)]):
        kernel = constant((width, channels, size, size), (channels * size**2) ** -0.5)
        source = add("Conv", source, kernel, constant((width,), 0.1), pads=[size // 2] * 4)
        if index < len(LAYERS[name]):
            slopes = [constant((width, 1, 1), 0.1)] if activation == "PRelu" else []
            source = add(activation, source, *slopes)
        channels = width
    source = add("DepthToSpace", source, blocksize=scale)
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 1, "h", "w"])],
        [helper.make_tensor_value_info(source, TensorProto.FLOAT, [1, 1, "H", "W"])],
        weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda image: session.run(None, {"input": image.astype(np.float32)[None, None]})[0]
