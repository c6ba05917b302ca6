"""Redraws `docs/images` by running the samples of the pages that show them."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent.resolve()

if __name__ == "__main__":
    for page in (page for page in DOCS.rglob("*.md") if "images/" in page.read_text()):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {})
            for picture in Path().glob("*.png"):
                shutil.copy(picture, DOCS / "images")
