"""What bregman raises and warns of. Each error is a ``ValueError``, raised before any state has changed."""


class BregmanError(ValueError):
    """The base of every error that bregman raises on purpose."""


class InputError(BregmanError):
    """An argument or a value in the data cannot be used."""


class IncompatibleError(BregmanError):
    """Parts or options that are each valid do not work together."""


class NumericalError(BregmanError):
    """A step has no finite result, or an inner solve did not converge."""


class FileError(BregmanError):
    """A file cannot be read or written."""


class DataWarning(UserWarning):
    """The input probably does not mean what it was taken to mean. The message says what to check."""
