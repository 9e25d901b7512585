"""The parts of a model: sets of items whose answers are independent given the ability.

`base` says what a part must offer, and each other file holds one kind.
"""
