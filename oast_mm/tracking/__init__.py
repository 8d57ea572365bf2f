"""Dividing the foreground into objects that keep their ids over time."""
