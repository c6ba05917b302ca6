"""The error that users are expected to meet."""


class InputError(ValueError):
    """The data, a path or an option cannot be used. The message says why, and what to change."""
