"""Which dcc this is."""

import zlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"


@cache
def source_checksum() -> str:
    """Installs from two commits may have one version."""
    package, checksum = Path(__file__).parent, 0
    modules = (path.relative_to(package).parts for path in package.rglob("*.py"))
    for parts in sorted(parts for parts in modules if not any(part.startswith(".") for part in parts)):
        checksum = zlib.crc32(package.joinpath(*parts).read_text("utf-8").encode(), checksum)
    return f"{checksum:08x}"
