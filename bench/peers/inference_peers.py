"""A network of ReLUs in each peer's best forms. A peer is imported only by its own process."""

from collections.abc import Callable
from functools import partial

from .data import Array, Weights

Work = Callable[[], object]
Maker = Callable[[Weights, Array, int], Work]  # From weights, features and a count of threads.


def in_pytorch(onednn: bool, weights: Weights, x: Array, threads: int) -> Work:
    import torch
    from torch.utils.mkldnn import to_mkldnn

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model = torch.nn.Sequential()
    for weight, bias in weights:
        linear = torch.nn.Linear(weight.shape[1], weight.shape[0])
        linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        model.extend(torch.nn.Sequential(linear, torch.nn.ReLU(inplace=True)))
    network, rows = model[:-1].eval(), torch.tensor(x)
    if onednn:
        packed, packed_rows = to_mkldnn(network), rows.to_mkldnn()
        return lambda: packed(packed_rows).to_dense()
    return partial(network, rows)


def in_onnx_runtime(weights: Weights, x: Array, threads: int) -> Work:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, tensors = [], []
    for i, (weight, bias) in enumerate(weights):
        tensors += [
            numpy_helper.from_array(weight, f"w{i}"),
            numpy_helper.from_array(bias, f"b{i}"),
        ]
        nodes += [
            helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"y{i}"], transB=1),
            helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]),
        ]
    last = f"y{len(weights) - 1}"
    graph = helper.make_graph(
        nodes[:-1],
        "network",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, [len(x), len(weights[-1][1])])],
        tensors,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run([last], {"x0": x})[0]


FORMS: dict[str, dict[str, Maker]] = {
    "PyTorch": {"eager": partial(in_pytorch, False), "oneDNN": partial(in_pytorch, True)},
    "ONNX Runtime": {"session": in_onnx_runtime},
}
