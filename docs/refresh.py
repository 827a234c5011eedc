"""Run the manual's Python, and renew the output and the pictures that it shows: python docs/refresh.py [PAGE...]

A block marked `output` holds what the Python block before it prints.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^(```python\n(.*?)^```\n)(\n```output\n.*?^```\n)?", re.M | re.S)


def refresh(page):
    names = {"__name__": "__main__"}

    def run(block):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block[2], str(page), "exec"), names)
        return block[1] + (f"\n```output\n{printed.getvalue()}```\n" if block[3] else "")

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page.write_text(text := BLOCK.sub(run, page.read_text(encoding="utf-8")), encoding="utf-8")
        for picture in Path(folder).glob("*.png"):
            if f"images/{picture.name}" in text:
                shutil.copy(picture, DOCS / "images")


if __name__ == "__main__":
    matplotlib.use("agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        refresh(page)
