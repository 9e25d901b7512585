"""Practice logs, in which every attempt counts."""
