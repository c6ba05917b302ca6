"""Files that a worker must see as the coordinator does. It may have joined at any time, so its tasks check."""

import socket
import uuid
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from dcc._utils.errors import ClusterError, InputError
from dcc.storage.location import Location

# The tokens that this process has found in order.
_SEEN: deque[str] = deque(maxlen=1000)


@dataclass(frozen=True)
class SharedFiles:
    """With a `stamp`, they must be these very files, and not a copy or a part of them under the same path."""

    location: Location
    advice: str
    stamp: str | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of_input(cls, location: Location) -> "SharedFiles":
        return cls(location, "Move the input to storage that the workers share.", location.stamp)

    def check_here(self) -> None:
        if fault := self._fault():
            raise ClusterError(f"A worker on {socket.gethostname()} {fault} {self.location}. {self.advice}")

    def check_on(self, client: Any) -> None:
        """On the workers that there are now, so that a fit fails before it starts."""
        for address, fault in self._faults(client).items():
            raise ClusterError(f"The worker at {address} {fault} {self.location}. {self.advice}")

    def is_seen_by(self, client: Any) -> bool:
        return not self._faults(client)

    def _faults(self, client: Any) -> dict[str, str]:
        return {address: fault for address, fault in client.run(self._fault, on_error="ignore").items() if fault}

    def _fault(self) -> str | None:
        is_known = self.token in _SEEN
        # A mount can vanish under a running worker, and Zarr would read its chunks as the fill value.
        if is_known and not self.location.is_local:
            return None
        try:
            if not self.location.exists():
                return "cannot see"
            if not is_known and self.stamp and self.location.stamp != self.stamp:
                return "sees other files than this process at"
        except (InputError, OSError):
            return "cannot see"
        if not is_known:
            _SEEN.append(self.token)
        return None
