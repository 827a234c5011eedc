"""A fit put into words, pictures and code. Each module loads its own libraries, and only when it is used."""

import os
from importlib.util import find_spec

# A notebook hands its backend down to the programs that it starts, and matplotlib will not load without it.
if "matplotlib_inline" in os.environ.get("MPLBACKEND", "") and not find_spec("matplotlib_inline"):
    del os.environ["MPLBACKEND"]
