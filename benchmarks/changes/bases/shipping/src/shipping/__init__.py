"""Parcel prices and labels."""
