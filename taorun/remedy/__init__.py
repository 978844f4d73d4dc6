"""What to do after a failure. Pure: no clock, no file, no process."""
