"""The folders mirror src/; see docs/testing.md. This is a package so that `tests.onnx` hides no `onnx`."""
