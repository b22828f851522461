"""The Kafka clients and the Faust app."""
