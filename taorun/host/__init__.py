"""The outside: the child and its terminal, process trees, containers, NVML."""
