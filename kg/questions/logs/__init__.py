"""What logs show that no run reported: which writes are unexplained, what they reached, and what was watched."""
