"""Supervise NVIDIA TAO Toolkit training."""

__version__ = "0.1.0"
