"""Everything that people are shown of a run or a sweep: summaries, tables, pages and forum posts."""
