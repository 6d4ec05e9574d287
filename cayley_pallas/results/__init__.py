"""What a search gives its user: layers, the result, and its exports."""
