"""The HTTP client: rate limiting, circuit breaking, the address guard and robots.txt."""
