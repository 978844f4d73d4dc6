"""`taorun try`: a smoke test of a job, and the search for its largest batch."""
