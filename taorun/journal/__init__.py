"""The record: typed events, the state that they fold to, and where they are kept."""
