load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(["bin/nvcc"])

filegroup(
    name = "compiler_files",
    srcs = glob([
        "bin/**",
        "include/**",
        "nvvm/**",
        "targets/*/include/**",
    ]),
)

cc_library(
    name = "headers",
    hdrs = glob(["include/**"]),
    includes = [
        "include",
        "include/cccl",
    ],
)

# Bazel puts these beside the program, on its run path.
cc_library(
    name = "runtime",
    srcs = glob([
        "lib64/libcudart.so.*",
        "lib64/libcublas*.so.*",
    ]),
)
