"""The entry point of `bazel run //generator` and `python -m generator`."""

import sys

try:
    from generator.cli import main
except ModuleNotFoundError as error:
    sys.exit(f"{sys.executable}: {error}; the generator needs Python 3.11, libclang and Jinja2")

sys.exit(main())
