"""What taorun knows of TAO: its networks, a job's settings, and what a job leaves in its results folder."""
