"""Rows of flags as sortable keys, to find and to merge equal rows."""

import numpy as np


def row_words(flags: np.ndarray) -> np.ndarray:
    """Pack each row into 64-bit words."""
    n_rows, n_flags = flags.shape
    # Packing one long run of whole bytes is far faster than packing many short rows.
    whole_bytes = np.zeros((n_rows, -(-n_flags // 8) * 8), bool)
    whole_bytes[:, :n_flags] = flags
    packed = np.packbits(whole_bytes.ravel()).reshape(n_rows, whole_bytes.shape[1] // 8)
    words = np.zeros((n_rows, -(-n_flags // 64) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    return words.view(np.uint64)


def row_flags(words: np.ndarray, n_flags: int) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), axis=1, count=n_flags).view(bool)


def row_keys(words: np.ndarray) -> np.ndarray:
    """View each row of words as one sortable value."""
    if words.shape[1] == 1:
        return words[:, 0]
    return np.ascontiguousarray(words).view(f"V{8 * words.shape[1]}")[:, 0]


def distinct_rows(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the distinct rows, sorted, and each row's position among them."""
    order = np.argsort(words[:, 0]) if words.shape[1] == 1 else np.lexsort(words.T)
    ordered = words[order]
    is_new = np.ones(len(words), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    position = np.empty(len(words), np.intp)
    position[order] = np.cumsum(is_new) - 1
    return ordered[is_new], position
