"""What recipes fit, and the ONNX graphs that they become."""
