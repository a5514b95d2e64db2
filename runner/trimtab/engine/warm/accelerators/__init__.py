"""Changes to ansible-core, made once in the fork server. Each file removes one cost."""

import importlib

from trimtab.engine.warm import shared_state

NAMES = (
    "builtin_plugins",
    "collection_metadata",
    "compiled_python",
    "compiled_templates",
    "direct_modules",
    "early_host",
    "empty_facts",
    "event_files",
    "inline_tasks",
    "plugin_imports",
    "plugin_options",
    "temp_folders",
    "late_fork",  # after the others, so that its checks come before whatever they remember
    "imports",
)
GUARDS = ("late_fork", "plugin_imports")
"""These save nothing themselves, and make another patch safe."""
SERVED_BY = {
    "direct_modules": ("early_host",),
    "inline_tasks": ("early_host", "late_fork", "plugin_imports"),
}
"""What has no purpose without each patch."""


def install() -> None:
    for name in NAMES:
        importlib.import_module(f"{__name__}.{name}").install()
    shared_state.note_start()
