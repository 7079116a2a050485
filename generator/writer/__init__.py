"""From the model to C++, by way of Jinja2."""
