"""Finds a CUDA toolkit's headers and reads its version."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from generator.errors import GeneratorError
from generator.model import Version

_VERSION_HEADER = "cuda_runtime_api.h"


@dataclass(frozen=True)
class Toolkit:
    version: Version
    include_path: tuple[Path, ...]

    def header(self, name: str) -> Path | None:
        return next((d / name for d in self.include_path if (d / name).is_file()), None)


def find(root: Path, extra_includes: list[Path]) -> Toolkit:
    """Takes the installer's layout, conda's, or the include folder itself."""
    targets = [f"{platform.machine()}-linux", "sbsa-linux"]
    folders = [root / "include", *(root / "targets" / t / "include" for t in targets), root]
    for folder in folders:
        header = folder / _VERSION_HEADER
        if header.is_file():
            path = (*extra_includes, folder, folder / "cccl")
            return Toolkit(_version(header), tuple(each.absolute() for each in path))
    raise GeneratorError(
        f"{root}: not a CUDA toolkit: no {_VERSION_HEADER} in include/ or "
        f"targets/{targets[0]}/include/"
    )


def _version(header: Path) -> Version:
    found = re.search(rb"#\s*define\s+CUDART_VERSION\s+(\d+)", header.read_bytes())
    if not found:
        raise GeneratorError(f"{header}: does not define CUDART_VERSION")
    number = int(found[1])
    return Version(number // 1000, number % 1000 // 10)
