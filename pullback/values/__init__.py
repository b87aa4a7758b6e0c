"""Differentiable values: their structure, their tangents, and which arguments are differentiated."""
