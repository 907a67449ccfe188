"""What lamina raises. Each error is also the built-in one that callers would expect."""


class Error(Exception):
    """The base of lamina's errors."""


class ArgumentError(Error, ValueError):
    """Shapes, settings or values that make no sense together."""


class FileError(Error, OSError):
    """A file that is missing, damaged or cannot be written."""


class DeviceError(Error, RuntimeError):
    """A device that is absent, lacks a feature or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class DivergedError(Error, FloatingPointError):
    """The loss blew up, or the weights stopped being finite."""


class DataWarning(UserWarning):
    """A column or a row that was left out, a gap that was filled, or an unseen category."""
