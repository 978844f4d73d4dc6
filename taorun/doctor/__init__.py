"""Finds in seconds what would otherwise end a job minutes in. Starts no container and writes nothing."""
