"""The errors that oclfim raises, and its warning. Each message names the place, the cause and the remedy."""


class Error(Exception):
    """The base of every error that oclfim raises on purpose."""

    exit_status = 1


class UsageError(Error, ValueError):
    """An option is missing, out of range, or at odds with another."""

    exit_status = 2


class InputError(Error, ValueError):
    """The transactions cannot be read as they are."""

    exit_status = 2


class StoreError(Error):
    """A store is absent, incomplete, damaged, or cannot answer the question."""

    exit_status = 2


class LimitError(Error):
    """The job is past a stated limit, or cannot be done within its memory budget."""

    exit_status = 2


class DeviceError(Error):
    """No OpenCL device works, or one failed during the job."""


class DiskError(Error):
    """A file could not be read or written."""


class NoteWarning(UserWarning):
    """A remark on a job that went on, such as rows that were left out. The shell prints these on standard error."""
