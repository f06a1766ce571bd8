"""Measuring a memory, and deciding whose fault each failure is."""
