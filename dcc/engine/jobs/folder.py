"""A job's files. A scheduler forgets and a task cannot be interrupted, so the status and the cancel flag are stored."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from dcc._utils.errors import InputError
from dcc.engine import checkpoints
from dcc.engine.shared_files import SharedFiles
from dcc.storage.location import DRAFT_ENDING, Location, read_json, write_errors
from dcc.storage.ownership import TEMPORARY_FOLDER, WorkFolder
from dcc.storage.stores import FORMAT_VERSION, check_version

_STATUS = "status.json"
_STAGED_INPUT = rf"input(-\d+)*\.zarr({DRAFT_ENDING})?(/.*)?"
_SCRATCH = rf"{TEMPORARY_FOLDER}(/.*)?"
_OWN_FILES = rf"status\.json|cancel|{_STAGED_INPUT}|{_SCRATCH}|checkpoint(/({checkpoints.OWN_FILES}))?"


@dataclass(frozen=True)
class Status:
    """`state` is "queued", "running", "finished", "failed", "cancelled", or "lost" if the cluster forgot it."""

    state: str
    model: str
    stage: str = ""
    fraction: float = 0.0
    objective: float | None = None
    error: str | None = None
    is_input_error: bool = False
    # The finished fit's warnings.
    notes: Sequence[str] = ()

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


@dataclass(frozen=True)
class JobFolder:
    """Beside the job's `output`."""

    output: Location

    @property
    def location(self) -> Location:
        return self.output.with_ending(".job")

    @property
    def files(self) -> WorkFolder:
        return WorkFolder(self.location, _OWN_FILES)

    @property
    def marker(self) -> SharedFiles:
        return SharedFiles(self.location, "Choose an output on storage that the workers share.")

    @property
    def dataset_name(self) -> str:
        """Under which the scheduler keeps the job's task."""
        return f"dcc-job-{hashlib.sha256(repr(self.output).encode()).hexdigest()[:16]}"

    def exists(self) -> bool:
        """Refuses a file or folder of someone else's."""
        if self.location.is_vacant():
            return False
        self.status()
        return True

    def status(self) -> Status:
        match read_json(self.location / _STATUS):
            case {"format_version": int(), "status": {"state": str(), "model": str(), "is_input_error": _}} as stored:
                check_version(stored, self.location)
                return Status(**stored["status"])
        raise InputError(f"{self.location} is not the folder of a job. Move it away, or choose another output.")

    def fruitless_starts(self) -> int:
        """How often the coordinator has started since it last made a step."""
        return read_json(self.location / _STATUS).get("fruitless_starts", 0)

    def write(self, status: Status, fruitless_starts: int = 0) -> None:
        stored = {"format_version": FORMAT_VERSION, "status": asdict(status), "fruitless_starts": fruitless_starts}
        with write_errors(self.location):
            (self.location / _STATUS).write_bytes(json.dumps(stored).encode())

    def ask_to_cancel(self) -> None:
        (self.location / "cancel").write_bytes(b"")

    def is_asked_to_cancel(self) -> bool:
        return (self.location / "cancel").exists()

    def clear(self, keep_checkpoint: bool = False) -> None:
        """All but the status."""
        self.files.clear(keep=[_STATUS, "checkpoint"] if keep_checkpoint else [_STATUS])
