"""Yardsticks and running figures."""
