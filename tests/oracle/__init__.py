"""The right answers, and what it means to match them. It uses nothing of Ingot's."""
