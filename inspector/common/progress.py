"""How slow work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes what is happening, and the share done if that is known. It may raise to abandon the work."""


def silent(activity: str, share: float | None) -> None:
    """Report to nobody."""


class Cancelled(KeyboardInterrupt):
    """Raised from a progress report to stop the work. Whatever keeps its results on Ctrl+C keeps them on this."""
