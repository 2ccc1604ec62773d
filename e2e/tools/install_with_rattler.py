"""Installs conda-forge packages where no conda tool exists: FOLDER PACKAGE..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(folder: str, packages: list[str]) -> None:
    print("Resolving packages", flush=True)
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    print(f"Downloading {len(records)} packages", flush=True)
    await install(records, folder, show_progress=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
    # The library's threads can crash the interpreter while it shuts down.
    os._exit(0)
