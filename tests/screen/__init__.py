"""Tests of the screen, and the picture of it in the README."""
