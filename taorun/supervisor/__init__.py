"""A supervised run: the loop, and what joins the other packages for it."""
