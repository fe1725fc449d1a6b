"""Alarm rules and states. Nothing here does I/O, and time is passed in."""
