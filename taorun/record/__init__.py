"""The journal, and runs read back from it."""
