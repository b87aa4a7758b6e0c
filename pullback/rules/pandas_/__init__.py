"""pandas objects as data. Every module here loads once the user has imported pandas."""
