"""What pyaan raises. Each error is also the built-in one that callers would expect."""


class PyaanError(Exception):
    """The base of every error that bad data, settings or files cause."""


class DataError(PyaanError, ValueError):
    """The texts, labels, sources or keywords cannot be used."""


class MissingColumnError(DataError):
    """The data lacks a column, or any value in it. Where a column is optional, this is caught."""


class SettingsError(PyaanError, ValueError):
    """A setting is unknown, out of range, or does not go with another."""


class ModelFileError(PyaanError, ValueError):
    """A file is no model, is damaged, or comes from a newer release."""


class FileError(PyaanError, OSError):
    """A file cannot be read or written."""


class PyaanWarning(UserWarning):
    """The work went on, but something in the data deserves a look."""
