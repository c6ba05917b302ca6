"""Dask keeps each connection's last 1,000 messages for debugging, and ours hold up to 1 MB of row labels each.

The cluster may be the user's, so its settings stay as they are. The logs are emptied once they have grown.
"""

from typing import Any

_MOST_BYTES = 2**24


class MessageLogs:
    def __init__(self, client: Any) -> None:
        self._client, self._n_bytes = client, 0

    def count(self, n_bytes: int) -> None:
        """Of a task's arguments, which go from the client through the scheduler to a worker."""
        self._n_bytes += n_bytes
        if self._n_bytes > _MOST_BYTES:
            self.clear()

    def clear(self) -> None:
        # Nested, so that it is sent by value.
        def clear_streams(dask_scheduler: Any) -> None:
            for stream in dask_scheduler.stream_comms.values():
                stream.recent_message_log.clear()

        if self._n_bytes:
            self._n_bytes = 0
            self._client.scheduler_comm.recent_message_log.clear()
            self._client.run_on_scheduler(clear_streams)
