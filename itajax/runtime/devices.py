"""Which devices the labelled interface uses, and in which precision it fits and scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax

from itajax.errors import InputError, option
from itajax.kernels.chunks import chunk_room

_chosen: ContextVar[tuple[Any, ...] | None] = ContextVar("devices", default=None)
_precision: ContextVar[str] = ContextVar("precision", default="float64")


@contextmanager
def using(device: Any = None, precision: str | None = None) -> Iterator[None]:
    """Choose the hardware and the precision for the calls in this block.

    Args:
        device: "cpu" or "gpu" for all such devices of this machine, "gpu:1" for one, or a JAX
            device or a list of them. By default itajax uses all devices of JAX's default kind, or
            the one that `jax.default_device` names.
        precision: "float32" makes scoring, and the search of a fit by gradients, quicker and less
            exact. The default is "float64".
    """
    if precision not in (None, "float32", "float64"):
        raise InputError(f"{option('precision')} must be float32 or float64, not {precision!r}.")
    with _setting(_precision, precision):
        if device is None:
            yield
        else:
            devices = _find(device)
            with _setting(_chosen, devices), jax.default_device(devices[0]):
                yield


@contextmanager
def _setting(variable: ContextVar, value: Any) -> Iterator[None]:
    token = variable.set(value or variable.get())
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def scope() -> Iterator[None]:
    """Compute in float64, whatever JAX settings the caller has around this call."""
    with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"), jax.set_mesh(None):
        yield


def _find(device: Any) -> tuple[Any, ...]:
    if isinstance(device, jax.Device):
        return (device,)
    if (
        isinstance(device, tuple | list)
        and device
        and all(isinstance(x, jax.Device) for x in device)
    ):
        return tuple(device)
    kind, _, number = str(device).lower().replace("cuda", "gpu").partition(":")
    if kind not in ("cpu", "gpu", "tpu") or (number and not number.isdigit()):
        raise InputError(f"{option('device')} must be cpu, gpu or such as gpu:1, not {device!r}.")
    try:
        found = jax.local_devices(backend=kind)
    except RuntimeError:
        raise InputError(
            f'JAX finds no {kind.upper()}. For an NVIDIA card on Linux, pip install "jax[cuda13]"; '
            'with a driver before 580 or a compute capability below 7.5, "jax[cuda12]".'
        ) from None
    if number and int(number) >= len(found):
        raise InputError(f"There is no {device}: the last one is {kind}:{len(found) - 1}.")
    return (found[int(number)],) if number else tuple(found)


def local_devices() -> tuple[Any, ...]:
    if chosen := _chosen.get():
        return chosen
    default = jax.default_device.value
    return (
        (default,) if isinstance(default, jax.Device) else tuple(jax.local_devices(backend=default))
    )


def chosen_precision() -> str:
    return _precision.get()


def on_cpu() -> bool:
    return local_devices()[0].platform == "cpu"


def accelerator_cells() -> int | None:
    return chunk_room(local_devices()[0])
