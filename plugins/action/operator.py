# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs the module `operator` with the files that it needs from the control machine."""

from __future__ import annotations

from ..plugin_utils._shipping import ShippingAction


class ActionModule(ShippingAction):
    pass
