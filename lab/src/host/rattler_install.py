"""Usage: PREFIX PACKAGE...  Installs conda-forge packages where no conda client is present."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *packages: str) -> None:
    machine = VirtualPackage.detect()
    records = await solve(["conda-forge"], packages, virtual_packages=machine)
    await install(records, target_prefix=prefix, show_progress=True)


asyncio.run(main(*sys.argv[1:]))
# The library's threads can crash the interpreter while it shuts down.
os._exit(0)
