"""From headers to the model, by way of libclang."""
