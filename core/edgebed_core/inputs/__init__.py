"""Readers for the tables that users bring."""
