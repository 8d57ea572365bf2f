"""Errors that the user can correct. The command line prints each as one line."""


class OastError(Exception):
    """The message names the file or setting, and the cause."""


class InputError(OastError):
    """A video, frame, mask or dataset is missing, unreadable or ambiguous."""


class OutputError(OastError):
    """Writing would replace or mix with existing files."""


class ConfigError(OastError):
    """A config or an option cannot be used."""


class CheckpointError(OastError):
    """Weights are missing, unsafe, or do not fit the model."""


class InstallationError(OastError):
    """A library that the toolkit needs is missing or broken."""
