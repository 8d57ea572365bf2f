"""The Python API: inference, the model zoo, training and testing, and dataset tools."""

from .inferencer import Inferencer, inference_model, init_model

__all__ = ["Inferencer", "inference_model", "init_model"]
