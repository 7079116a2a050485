"""Turns a library's C headers into belay's sys layer. See docs/regenerating.md."""
