"""Plain `.sql` files."""
