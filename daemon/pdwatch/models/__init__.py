"""A model is one file: an ONNX graph, and a manifest that says what it takes and what it gives."""
