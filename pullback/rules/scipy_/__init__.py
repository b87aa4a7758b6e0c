"""SciPy. A module named `special` or `special_*` loads once the user has imported `scipy.special`."""
