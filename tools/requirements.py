"""Prints pullback's requirements and those of one extra or group: `requirements.py NAME`.

pip cannot install a project's requirements without building the project.
"""

import sys
import tomllib
from pathlib import Path

if __name__ == "__main__":
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    groups = settings["project"]["optional-dependencies"] | settings["dependency-groups"]
    print(*settings["project"]["dependencies"], *groups[sys.argv[1]], sep="\n")
