"""Settings that come from environment variables."""

from __future__ import annotations

import os


class EnvironmentVariables:
    """Each property is read afresh on every use."""

    @property
    def WANDB_BASE_URL(self) -> str | None:
        return os.environ.get("WANDB_BASE_URL")

    @property
    def AWS_PROFILE(self) -> str | None:
        return os.environ.get("AWS_PROFILE")

    @property
    def HYDRA_FULL_ERROR(self) -> str | None:
        return os.environ.get("HYDRA_FULL_ERROR")

    @property
    def LOCAL_RANK(self) -> int:
        """-1 if unset."""
        return whole_number("LOCAL_RANK", -1)

    @property
    def CRASH_HANDLER(self) -> str:
        return os.environ.get("CRASH_HANDLER", "TRUE")

    @property
    def UPLOAD_LOGS(self) -> bool:
        """For the caller's own use: wattrun uploads nothing."""
        return os.environ.get("UPLOAD_LOGS", "TRUE") == "TRUE"

    @property
    def FILE_LOG_LEVEL(self) -> str:
        """The least that goes to the log in a run's folder."""
        return os.environ.get("FILE_LOG_LEVEL", "DEBUG").upper()

    @property
    def CONSOLE_LOG_LEVEL(self) -> str:
        """The least that goes to stderr, or to the program's logging handlers."""
        return os.environ.get("CONSOLE_LOG_LEVEL", "INFO").upper()


def whole_number(variable: str, default: int) -> int:
    text = os.environ.get(variable)
    try:
        return int(text) if text else default
    except ValueError:
        raise ValueError(f"{variable} must be a whole number, not {text!r}") from None


env_variables = EnvironmentVariables()
