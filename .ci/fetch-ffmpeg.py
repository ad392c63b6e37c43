"""Install an FFmpeg release from conda-forge: fetch-ffmpeg.py VERSION FOLDER."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def fetch(version: str, folder: str) -> None:
    spec = f"ffmpeg {'*' if version == 'newest' else version + '.*'} gpl*"
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


asyncio.run(fetch(*sys.argv[1:]))
