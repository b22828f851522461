"""Reads from Kafka."""
