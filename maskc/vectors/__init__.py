"""Plain values from users: arguments in hex, and files of known answers."""
