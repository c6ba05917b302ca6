"""State too large for the coordinator: each block's part is kept in scratch storage."""

import numpy as np

from dcc.storage.records import record

Arrays = dict[str, np.ndarray]
# The arrays themselves while they are small, or else the name of their file.
Slot = Arrays | str | None


@record("BlockState")
class BlockState:
    """One generation of state, with a slot per block."""

    slots: tuple[Slot, ...]

    def only(self, name: str) -> "BlockState":
        """Let go of the other arrays, where they are held in memory."""
        return BlockState(tuple({name: slot[name]} if isinstance(slot, dict) else slot for slot in self.slots))

    def generations(self) -> set[str]:
        return {slot.partition("/")[0] for slot in self.slots if isinstance(slot, str)}
