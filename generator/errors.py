"""The one error that the generator reports to its user."""


class GeneratorError(Exception):
    """Stops a run before anything is written. The message opens with the file at fault."""
