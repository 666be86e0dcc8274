"""Small networks in their fastest form, with random weights, for timing only.

Each is float32 with ReLU and a fixed shape, and runs on OpenVINO and on ONNX Runtime.
"""

import sys

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

sys.modules["openvino_telemetry"] = None  # OpenVINO then reports nothing to its makers

import openvino  # noqa: E402

# (output channels, kernel width) of the hidden layers. All end in a 3x3 sub-pixel
# layer: for FSRCNN that is the cheapest form of its 9x9 deconvolution.
LAYERS = {
    "ECBSR-M4C16": [(16, 3)] * 5,
    "ECBSR-M4C32": [(32, 3)] * 5,
    "FSRCNN": [(56, 5), (12, 1), (12, 3), (12, 3), (12, 3), (12, 3), (56, 1)],
}


def _graph(name, scale, shape):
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
            source = add("Relu", source)
        channels = width
    source = add("DepthToSpace", source, blocksize=scale)
    ends = [
        [helper.make_tensor_value_info(end, TensorProto.FLOAT, [1, 1, *(n * by for n in shape)])]
        for end, by in (("input", 1), (source, scale))
    ]
    graph = helper.make_graph(nodes, name, *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return model.SerializeToString()


def runtimes(name, scale, image, threads):
    """For each runtime, a call that enlarges a 2-D image with the named network."""
    graph, batch = _graph(name, scale, image.shape), image.astype(np.float32)[None, None]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options)
    core = openvino.Core()
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(core.read_model(graph), "CPU", settings).create_infer_request()
    return {
        "OpenVINO": lambda: request.infer([batch], share_inputs=True, share_outputs=True),
        "ONNX Runtime": lambda: session.run(None, {"input": batch}),
    }
