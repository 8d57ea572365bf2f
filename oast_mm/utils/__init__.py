"""Devices, threads and modules."""
