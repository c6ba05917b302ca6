"""Finding out, before a fit, whether a cluster's workers can do their part."""

from typing import Any

from dcc.errors import InputError
from dcc.storage.location import Location
from dcc.version import __version__


def check_versions(client: Any) -> None:
    # Nested, so that it is sent by value and runs where dcc cannot be imported.
    def installed() -> str | None:
        try:
            import dcc
        except ImportError:
            return None
        return getattr(dcc, "__version__", None)

    for address, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            has = f"has dcc {version}" if version else "does not have dcc installed"
            raise InputError(f"The worker at {address} {has}. Install dcc {__version__} on every worker.")


def blind_workers(client: Any, location: Location) -> list[str]:
    """The workers that cannot see `location`."""
    return [address for address, sees in client.run(_sees, location, on_error="ignore").items() if not sees]


def check_visible(client: Any, location: Location, advice: str) -> None:
    if blind := blind_workers(client, location):
        raise InputError(f"The worker at {blind[0]} cannot see {location}. {advice}")


def _sees(location: Location) -> bool:
    try:
        return location.exists()
    except InputError:
        return False
