"""Environments from conda-forge, which has the old Pythons and a CPU build of PyTorch. Needs no conda."""

import asyncio

import rattler


def create_environment(folder, packages):
    async def create():
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
        await rattler.install(records, folder, show_progress=False)

    asyncio.run(create())
