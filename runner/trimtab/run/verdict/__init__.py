"""Decides how a run went, from its events and its exit code. Pure, and free of Ansible."""

from ansible_collections.trimtab.k8s.plugins.plugin_utils._failures import Failure
from trimtab.run.verdict.judge import Judge, Recap, Verdict, verdict_of

__all__ = ["Failure", "Judge", "Recap", "Verdict", "verdict_of"]
