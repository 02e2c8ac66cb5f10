"""Power control on Wi-Fi: edgebed run ... --set channel.power_hook=examples/power_hook.py:set_power"""

import math
import os
import subprocess


def set_power(ue, power_w):
    """Called on a UE's host when its `{node: watts}` change. A Wi-Fi card has one power, so it gets the highest."""
    millibels = round(1000 * math.log10(1000 * max(power_w.values())))
    interface = os.environ.get("WIFI_INTERFACE", "wlan0")
    subprocess.run(["iw", "dev", interface, "set", "txpower", "fixed", str(millibels)], check=True, timeout=5)
