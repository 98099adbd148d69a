from .hb_runtime import HBRuntime as HB_ONNXRuntime

__all__ = ["HB_ONNXRuntime"]
