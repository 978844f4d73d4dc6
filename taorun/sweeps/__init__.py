"""Many runs of one job, each in a process of its own, and their ranking. start.py is the way in."""
