"""Who gets which GPU, and when."""
