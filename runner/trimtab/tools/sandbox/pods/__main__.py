"""`python -m trimtab.tools.sandbox.pods KUBECONFIG` simulates pods until that sandbox ends."""

import asyncio
import os
from pathlib import Path

import click

from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.tools.sandbox.plan import is_sandbox_kubeconfig
from trimtab.tools.sandbox.pods.simulator import Simulator


@click.command()
@click.argument("kubeconfig", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(kubeconfig: Path) -> None:
    """Simulate pods in the sandbox that KUBECONFIG belongs to, until it ends."""
    if not is_sandbox_kubeconfig(kubeconfig):
        raise click.ClickException(
            f"{kubeconfig} is not the kubeconfig of a sandbox. In a real cluster, the simulator"
            " would take pods that then never run."
        )
    try:
        asyncio.run(_simulate(kubeconfig))
    except TrimtabError as error:
        raise click.ClickException(str(error)) from None


async def _simulate(kubeconfig: Path) -> None:
    credentials = await Credentials.load({**os.environ, "KUBECONFIG": str(kubeconfig)})
    client = Client(credentials)
    try:
        await Simulator(client).run()
    finally:
        await client.close()


if __name__ == "__main__":
    main()
