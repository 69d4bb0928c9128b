"""Devices, threads, progress and safe output."""
