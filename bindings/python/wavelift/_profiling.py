"""Gathers the profiles of an emulation's launches."""

from ._device import Device
from ._launch import Profile


class Profiled:
    """What the emulations of Triton and tinygrad share."""

    def __init__(self) -> None:
        self._profiled: dict[Device, None] = {}

    def take_profiles(self) -> list[Profile]:
        """Takes a profile for each kernel that was launched with `profile` since the last call, the dearest first."""
        devices, self._profiled = self._profiled, {}
        return sorted((each for device in devices for each in device.take_profiles()), key=lambda each: -each.cycles)

    def _keep_profiles_of(self, device: Device) -> None:
        """The library may drop the device before anybody asks."""
        self._profiled[device] = None
