"""What bregman raises. Each error is a ``ValueError``, raised before any state has changed."""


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
    """A category for warning filters. Nothing raises it: doubtful input is read rightly or refused."""
