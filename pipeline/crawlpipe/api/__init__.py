"""The Python API. What `functions` imports at its top loads with the package, so needs no Kafka or HTTP client."""
