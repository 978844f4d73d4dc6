"""Real components on test benches: the `tao` launcher (`launchers`) and pynvml (`nvml`)."""
