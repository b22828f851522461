"""The scheduler of one partition of `orders`. It has no clock, socket or Kafka client."""
