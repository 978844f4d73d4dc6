"""All retry policy: remedies, waits, checkpoints and folders. Pure: no clock, no file, no process."""
