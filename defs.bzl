"""Rules for workspaces that depend on belay."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:nvcc.bzl", _cuda_objects = "cuda_objects", _nvcc = "nvcc")
load("//third_party:toolkit.bzl", "toolkit_header")

# Compiles .cu files to objects for the srcs of a cc_library or cc_binary.
cuda_objects = _cuda_objects

# A target for the flag @belay//third_party:nvcc.
nvcc = _nvcc

def _text_file(ctx):
    ctx.actions.write(ctx.outputs.out, ctx.attr.text)

_text = rule(implementation = _text_file, attrs = {"out": attr.output(), "text": attr.string()})

def toolkit_info(name, version, library_dir = "", **kwargs):
    """A target for the flag @belay//third_party:toolkit_info.

    Args:
      name: The target's name.
      version: The toolkit's CUDART_VERSION, such as 13000.
      library_dir: An absolute folder in which to look for cuBLAS and cuSPARSE at run time, before
        the system's. Unneeded if the program links them or has them on its run path.
      **kwargs: Passed to the cc_library.
    """
    header = name + "/belay_toolkit.h"
    _text(name = name + "_header", out = header, text = toolkit_header(version, "", library_dir))
    cc_library(name = name, hdrs = [header], includes = [name], **kwargs)
