# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the shared code and the types of router say to each other.

A type is a folder with a subclass of `Program`, named in `programs.py`. All else is shared.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .._kube.client import Client
from .._rules.objects import Object, Ref, dig
from .certificate import Weakness
from .edits import Edit, Outcome
from .ports import Claim, Listener, Port, claims

MANAGED_BY = {"app.kubernetes.io/managed-by": "trimtab-router"}
FIELD_MANAGER = "trimtab-router"
HOME = "trimtab/router-namespace"
"""The label that says whose a cluster-scoped object is, where its name does not."""


@dataclass(frozen=True)
class Router:
    """What the user asked for. `replicas` is None when the nodes should decide."""

    program: Program
    name: str
    namespace: str
    service_account: str
    image: str
    replicas: int | None
    selector: Mapping[str, str]
    tolerations: Sequence[Object]
    host_network: bool
    ports: Sequence[Port]
    stats_port: int
    service_type: str
    domain: str
    env: Mapping[str, str]
    edits: Sequence[Edit]
    own_options: Mapping[str, Any]  # those of its program that were given

    @property
    def stats_service(self) -> str:
        return self.name if self.service_type == "ClusterIP" else f"{self.name}-stats"

    def metadata(self, suffix: str = "") -> Object:
        own = {"router": self.name, **MANAGED_BY}
        return {"name": self.name + suffix, "namespace": self.namespace, "labels": own}

    def __str__(self) -> str:
        return f"router {self.namespace}/{self.name}"


@dataclass(frozen=True)
class Workload:
    """A router's Deployment after its edits, and what follows from it."""

    router: Router
    openshift: bool
    deployment: Object
    edits: Sequence[Outcome]
    listeners: Sequence[Listener]
    ports: Mapping[str, Port]  # by name

    @property
    def pod(self) -> Object:
        return pod_of(self.deployment)

    @property
    def container(self) -> Object:
        return container_of(self.deployment)

    @property
    def image(self) -> str:
        return str(self.container.get("image"))

    @property
    def env(self) -> dict[str, str]:
        return environment(self.container)

    @property
    def claims(self) -> list[Claim]:
        return claims(self.pod, lambda each: self.listeners if each is self.container else ())


@dataclass(frozen=True)
class Site:
    """Where a router is about to be deployed."""

    client: Client
    live: Object | None  # its Deployment
    planned: Sequence[Workload]  # the other routers of its list
    running: Sequence[Object]  # the Deployments of routers outside that list
    warn: Callable[[str], None]


@dataclass(frozen=True)
class Obstacle:
    """Why a canary request may fail although the router works. With a remedy, it is sure to."""

    reason: str
    remedy: str = ""


@dataclass(frozen=True)
class Complaint:
    """An error in a program's log, and the setting that caused it, if that is known."""

    line: str
    setting: str = ""
    ends_unannounced: bool = False  # The log will not say when it is over.


class Program(ABC):
    """All that is particular to one type of router."""

    type: ClassVar[str]
    options: ClassVar[Collection[str]]
    """The options that it honours, of those that some type does not."""
    variables: ClassVar[str] = ""
    """A pattern for the variables that it alone reads, which other types refuse in `env`."""
    component: ClassVar[str]
    """What `${component}` stands for in an image."""
    default_image: ClassVar[str] = ""
    default_version: ClassVar[str] = ""
    health_path: ClassVar[str]
    """It answers 200 on the stats port, and is where a canary leads."""

    @abstractmethod
    def recognises(self, container: Object) -> bool:
        """Say whether any pod's container runs this program."""

    @abstractmethod
    def settings(self, router: Router, openshift: bool) -> Object:
        """Return the container's `env` and `args`, or refuse the options."""

    @abstractmethod
    def listeners(self, container: Object) -> list[Listener]:
        """Return what a container binds: HTTP, HTTPS and stats first, in that order."""

    @abstractmethod
    def template(self, router: Router, bound: Sequence[Listener], openshift: bool) -> Object:
        """Return its part of the pod template: probes, security settings and volumes."""

    @abstractmethod
    def check(self, workload: Workload) -> list[str]:
        """Refuse the settings that the program would, and return warnings."""

    @abstractmethod
    def survey(self, workload: Workload, site: Site) -> list[Object]:
        """Refuse what does not fit the cluster, and return the shared objects that it lacks."""

    @abstractmethod
    def rules(self, workload: Workload) -> list[Object]:
        """Return the rules of its ClusterRole."""

    @abstractmethod
    def owned_refs(self, name: str, namespace: str) -> list[Ref]:
        """Return whatever `objects` may hold, and the canary `<name>-canary`."""

    @abstractmethod
    def canary(self, workload: Workload, name: str, host: str, service: str) -> Object:
        """Return an object that routes the host's `health_path` to a Service's port `stats`."""

    @abstractmethod
    def obstacles(self, workload: Workload, namespace: Object, *, by_url: bool) -> list[Obstacle]:
        """Return what stands between a canary request and its answer."""

    @abstractmethod
    def prepare_trial(self, container: Object) -> bool:
        """Change a trial pod's container, and say whether that keeps it from writing status."""

    @abstractmethod
    def complaint(self, text: str, container: Object) -> Complaint | None:
        """Return the error of configuration that still stands at the end of a container's log."""

    def objects(self, workload: Workload) -> list[Object]:
        """Return the objects that only this type has."""
        return []

    def awaited(self, workload: Workload) -> list[Ref]:
        """Return those of them that become ready."""
        return []

    def tolerates(self, weakness: Weakness, image: str) -> bool:
        """Say whether a weak certificate is let through with a warning."""
        return False

    def reloads_certificate(self, image: str) -> bool:
        return True

    def redirects_http(self, workload: Workload) -> bool:
        return False

    def demands_client_certificate(self, workload: Workload) -> bool:
        return False


def pod_of(deployment: Object) -> Object:
    pod: Object = deployment["spec"]["template"]["spec"]
    return pod


def container_of(deployment: Object) -> Object:
    """The router is the first container."""
    container: Object = pod_of(deployment)["containers"][0]
    return container


def environment(container: Object) -> dict[str, str]:
    """Return the variables whose values the spec shows. Routers take an empty one as unset."""
    variables = {each.get("name"): each.get("value") for each in container.get("env") or ()}
    return {name: str(value) for name, value in variables.items() if value}


def is_managed(obj: Object | None) -> bool:
    return bool(MANAGED_BY.items() <= dig(obj, "metadata", "labels", default={}).items())
