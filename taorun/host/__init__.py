"""The machine: child processes and their terminals, process trees, signals, GPUs and memory."""
