"""One attempt, watched: its output, its pace, its GPUs, its end."""
