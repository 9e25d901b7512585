"""Pure JAX functions on arrays, for use inside your own `jit`, `grad` and `vmap`."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `itajax --help` needs no JAX and arrays need
# no file readers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
