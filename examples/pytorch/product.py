"""Sends PyTorch tensors through a belay plan with no copy. Needs a GPU.

./bazelw build -c opt //examples/pytorch:libextension.so
python examples/pytorch/product.py bazel-bin/examples/pytorch/libextension.so
"""

import ctypes
import sys
from pathlib import Path

import torch


def relu_product(library: ctypes.CDLL, *tensors: torch.Tensor) -> None:
    pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
    pointer_of.restype = ctypes.c_void_p
    pointer_of.argtypes = [ctypes.py_object, ctypes.c_char_p]
    capsules = [torch.utils.dlpack.to_dlpack(tensor) for tensor in tensors]
    pointers = [ctypes.c_void_p(pointer_of(capsule, b"dltensor")) for capsule in capsules]
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    if library.belay_relu_product(stream, *pointers) != 0:
        sys.exit(1)


def main() -> None:
    library = ctypes.CDLL(str(Path(sys.argv[1]).resolve()))
    a = torch.randn(512, 256, device="cuda", dtype=torch.bfloat16)
    b = torch.randn(384, 256, device="cuda", dtype=torch.bfloat16).T
    parent = torch.zeros(512, 400, device="cuda", dtype=torch.bfloat16)

    relu_product(library, a, b, parent[:, 8:392])

    expected = torch.nn.functional.pad(torch.relu(a.float() @ b.float()), (8, 8))
    torch.testing.assert_close(parent.float(), expected, rtol=1e-2, atol=1e-2)
    print("belay wrote relu(a b) into a slice of PyTorch's tensor")


if __name__ == "__main__":
    main()
