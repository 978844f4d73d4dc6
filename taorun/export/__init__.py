"""Runs and sweeps, written for other tools. Their libraries are imported on use."""
