"""Prints a script that reads each public name, for a type checker to look up."""

from types import ModuleType

import pullback as pb

if __name__ == "__main__":
    print("import pullback as pb")
    for name, value in vars(pb).items():
        if not name.startswith("_"):
            print(f"pb.{name}")
            for member in value.__all__ if isinstance(value, ModuleType) else []:
                print(f"pb.{name}.{member}")
