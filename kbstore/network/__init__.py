"""What this machine says about reaching others, for every HTTP client."""
