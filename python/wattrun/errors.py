"""The exceptions. Each is also the built-in one that a caller would think to catch."""


class WattrunError(Exception):
    """The base of all that follow."""


class ArgumentError(WattrunError, ValueError):
    """An argument cannot be used."""


class InvalidError(WattrunError, ValueError):
    """A file, override or variable breaks its format's rules, or is past a limit."""


class UnsupportedError(WattrunError, ValueError):
    """The request is valid, but cannot be met here."""


class NotFoundError(WattrunError, FileNotFoundError):
    """A file, folder or run does not exist."""


class RecipeNotFoundError(NotFoundError):
    """A recipe, or a config that it includes, does not exist."""


class SystemCallError(WattrunError, OSError):
    """The operating system refused."""


class JobError(WattrunError, RuntimeError):
    """A process that had to succeed did not."""


class ClosedError(WattrunError, ValueError, RuntimeError):
    """The monitor has been closed."""


class ConfigKeyError(WattrunError, KeyError, ValueError):
    """A config has no such key."""

    __str__ = Exception.__str__  # KeyError's would quote the sentence


class ConfigAttributeError(WattrunError, AttributeError):
    """The same, for a key written as an attribute."""


class ConfigIndexError(WattrunError, IndexError):
    """A config's list has no such item."""


class MissingMandatoryValue(WattrunError, ValueError):
    """The value is ``???``."""


class InterpolationError(WattrunError, ValueError):
    """A ``${...}`` cannot be resolved."""
