"""Running plants and jobs on the nodes of a Ray cluster. Ray is imported only on connecting."""

import os

# Unless this is set when it is loaded, ONNX Runtime reports its use to its maker. Workers inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
