"""Simulated trials in compiled code: arrays in, arrays out."""
