"""The teacher's pseudo labels."""
