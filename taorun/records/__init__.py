"""Past runs, as people ask about them: the list, their settings, their models, and comparisons."""
