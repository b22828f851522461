"""The HTTP client, with its DNS cache, address guard and connection pool."""
