"""A monitor that names the discharges it hears in high-voltage plant."""

import os

# onnxruntime otherwise keeps a device id and sends usage events to its maker. It reads this once,
# on import, and its `disable_telemetry_events` comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
