"""From a policy to ONNX, and from ONNX to a controller FMU."""
