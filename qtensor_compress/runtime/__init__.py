"""Runs one part on one device, deciding nothing."""
