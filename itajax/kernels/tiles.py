"""The sizes in which `counts` works. They are apart from it so that readers need not load JAX."""

# XLA vectorises the tile update only from about this many unrolled words. It must be odd.
GROUP_WORDS = 23
GROUP_ROWS = 64 * GROUP_WORDS
_LARGEST_TILE = 64


def tiling(n_items: int) -> tuple[int, int]:
    """Give the number of tiles that cover the items, and their width."""
    n_tiles = -(-n_items // _LARGEST_TILE)
    return n_tiles, -(-n_items // (8 * n_tiles)) * 8
