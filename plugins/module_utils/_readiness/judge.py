# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The readiness rules, together with the facts that lie outside the object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._kube.client import Client
from .._rules.errors import Error, UnknownKindError
from .._rules.objects import Object, Ref, dig
from .evidence import awaits_first_pod, has_endpoints
from .expectations import Expectation, by_expectations
from .olm import installed_version
from .state import READY, Readiness, unverified, waiting
from .verdicts import Rule, readiness


@dataclass(frozen=True)
class Judge:
    """`also` is a further test for objects that pass.

    A set of manifests may rightly hold a Service without pods. One that the user named is judged
    with `needs_endpoints`.
    """

    client: Client
    expectations: Sequence[Expectation] = ()
    also: Rule | None = None
    needs_endpoints: bool = False

    def __call__(self, ref: Ref, obj: Object | None) -> Readiness:
        if obj is None:
            return readiness(None)
        if own := [each for each in self.expectations if each.covers(ref)]:
            state = readiness(obj, rule=partial(by_expectations, own))
        else:
            state = self._by_kind(ref, obj)
        further = self.also(obj) if state.passes and self.also else READY
        return state if further.ready else further

    def _by_kind(self, ref: Ref, obj: Object) -> Readiness:
        resource = self.client.resource(ref.api_version, ref.kind)
        state = readiness(obj, expects_status="status" in resource.subresources)
        if state.reason == "Unbound" and awaits_first_pod(self.client, obj):
            return unverified("it gets a volume only when a pod uses it", "WaitForFirstConsumer")
        if not state.ready:
            return state
        selects_pods = ref.group_kind == ("", "Service") and dig(obj, "spec", "selector")
        if self.needs_endpoints and selects_pods and not has_endpoints(self.client, obj):
            return waiting("no ready pod is behind it", "NoEndpoints")
        version = installed_version(obj)
        return self._by_installed(version) if version else state

    def _by_installed(self, ref: Ref) -> Readiness:
        """A Subscription is content as soon as its operator is created, even if that then fails."""
        try:
            version = self.client.get(ref)
        except UnknownKindError:
            version = None
        except Error as error:
            return unverified(f"{ref} cannot be read: {error}", "Unreadable")
        if not version:
            return unverified(f"{ref}, which it installed, is not there", "NotFound")
        state = readiness(version)
        return state if state.ready else replace(state, message=f"{ref}: {state.message}")
