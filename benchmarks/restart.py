"""Measure a restart over a fleet in which nothing has changed, with the scaffold's role and rights.

python benchmarks/restart.py [--resources 5000] [--namespaces 50]

Playing thousands of resources twice would take an hour. So one is played, and the others are
copies of it: of its status, of its ConfigMap, and of its receipt with their own names and versions,
sealed by the runner's code. Then a few ConfigMaps are edited, and exactly those must be played.
"""

import argparse
import asyncio
import os
import time
from dataclasses import replace

import psutil
from lab import SUCCESS, Operator, Project, Scaffold, eventually, new_cluster, new_project

from trimtab.controller.skipping import rules
from trimtab.controller.skipping.receipt import Receipt
from trimtab.controller.skipping.store import Store
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.model.objects import CONFIG_MAP, GVK, Key, Object

NAME, HOME = "fleet", "fleet-system"
SKIPPED = "trimtab_skipped_runs_total"
AT_ONCE = 16


class Fleet:
    def __init__(self, project: Project, namespaces: int) -> None:
        self.project, self.cluster = project, project.cluster
        self.kind = GVK(project.group, "v1", "Site")
        Scaffold(project.directory, self.kind.kind, self.kind.group, name=NAME)
        self.cluster.kubectl("apply", "-k", project.directory / "config")
        eventually(lambda: self.cluster.list(self.kind.api_version, self.kind.kind) or 1)
        self.namespaces = [self.cluster.new_namespace() for _ in range(namespaces)]
        self._paths = {
            gvk: self.cluster.path(gvk.api_version, gvk.kind, None, "NAMESPACE")
            for gvk in (self.kind, CONFIG_MAP)
        }

    def start(self) -> Operator:
        account = self.cluster.get("v1", "ServiceAccount", NAME, HOME)
        kubeconfig = self.cluster.kubeconfig_for(account, self.project.directory / "kubeconfig")
        flags = (f"--leader-election-id={NAME}", f"--leader-election-namespace={HOME}")
        operator: Operator = self.project.start("--leader-elect", *flags, kubeconfig=kubeconfig)
        return operator

    def play_one(self) -> Object:
        operator = self.start()
        model = self.project.create({"settings": [{"name": "a", "value": "b"}]}, kind="Site")
        operator.wait_success(model)
        self.cluster.patch(model, {"metadata": {"annotations": {"trimtab/reconcile": "again"}}})
        operator.wait_success(model, 2)
        operator.stop()
        played: Object = self.cluster.refresh(model)
        return played

    async def copy(self, model: Object, count: int) -> list[Object]:
        """Give the copies' ConfigMaps."""
        environment = {**os.environ, "KUBECONFIG": str(self.cluster.kubeconfig)}
        client = Client(await Credentials.load(environment, endpoints=()))
        await (store := Store(client, HOME, NAME)).unlock(lambda: None)
        [(key, sealed)] = [each async for each in store.all_of([self.kind])]
        receipt = store.open(key, sealed)
        assert receipt
        template = await client.get(f"{self._path(CONFIG_MAP, key)}/{key.name}-settings")
        numbers, made = iter(range(count)), []

        async def work() -> None:
            for number in numbers:
                new = Key(self.kind, self.namespaces[number % len(self.namespaces)], f"s{number}")
                site, settings = await self._create(client, new, model, template)
                copied = _receipt_of(receipt, new, site, settings)
                await store.put(new, store.seal(new, copied), lambda: None)
                made.append(settings)

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
        await client.close()
        return made

    async def _create(
        self, client: Client, key: Key, model: Object, template: Object
    ) -> tuple[Object, Object]:
        path = self._path(self.kind, key)
        site = await client.request("POST", path, model | {"metadata": {"name": key.name}})
        status = model["status"] | {"configMap": f"{key.name}-settings"}
        site = await client.request("PATCH", f"{path}/{key.name}/status", {"status": status})
        [owner] = template["metadata"]["ownerReferences"]
        owner = owner | {"name": key.name, "uid": site["metadata"]["uid"]}
        metadata = {"name": f"{key.name}-settings", "ownerReferences": [owner]}
        settings = template | {"metadata": metadata}
        return site, await client.request("POST", self._path(CONFIG_MAP, key), settings)

    def _path(self, gvk: GVK, beside: Key) -> str:
        return str(self._paths[gvk]).replace("NAMESPACE", beside.namespace)


def _receipt_of(receipt: Receipt, new: Key, site: Object, settings: Object) -> Receipt:
    [read] = receipt.reads
    read = read._replace(namespace=new.namespace, name=settings["metadata"]["name"])
    return replace(
        receipt,
        digests={**receipt.digests, "the resource": rules.of_resource(site)},
        reads={read: settings["metadata"]["resourceVersion"]},
        rights=[each._replace(namespace=new.namespace) for each in receipt.rights],
        places=[(gvk, new.namespace) for gvk, _ in receipt.places],
    )


def restart(fleet: Fleet, resources: int, edited: int) -> None:
    began = time.monotonic()
    operator = fleet.start()

    def is_settled() -> bool:
        text = operator.log_text
        return bool(text.count("Run skipped") + text.count(SUCCESS) >= resources)

    eventually(is_settled, timeout=900, interval=0.5)
    seconds, process = time.monotonic() - began, psutil.Process(operator.process.pid)
    plays = len(operator.logs("Run started"))
    print(
        f"{resources} resources, {edited} of them edited: settled in {seconds:.1f} s, "
        f"{operator.metric(SKIPPED):.0f} skipped, {plays} played, "
        f"{operator.metric('rest_client_requests_total'):.0f} requests; the controller took "
        f"{sum(process.cpu_times()[:2]):.1f} CPU-seconds and {process.memory_info().rss >> 20} MiB",
        flush=True,
    )
    operator.stop()
    if plays != edited:
        raise SystemExit(f"Expected {edited} plays")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resources", type=int, default=5000)
    parser.add_argument("--namespaces", type=int, default=50)
    parser.add_argument("--edited", type=int, default=5, help="For a second restart. 0 is none.")
    options = parser.parse_args()
    with new_cluster() as cluster, new_project(cluster) as project:
        fleet = Fleet(project, options.namespaces)
        copies = asyncio.run(fleet.copy(fleet.play_one(), options.resources - 1))
        restart(fleet, options.resources, 0)
        for settings in copies[: options.edited]:
            cluster.patch(settings, {"data": {"a": "edited"}})
        if options.edited:
            restart(fleet, options.resources, options.edited)


if __name__ == "__main__":
    main()
