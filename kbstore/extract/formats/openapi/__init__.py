"""OpenAPI 3 and Swagger 2, as a reference manual."""
