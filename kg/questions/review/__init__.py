"""`kg review`: what awaits a steward. Each module finds some kinds of item, and `queue.py` puts them in order."""
