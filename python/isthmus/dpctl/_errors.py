"""The exception classes that dpctl's programs catch."""


class SyclDeviceCreationError(Exception):
    """No device matches."""


class SyclSubDeviceCreationError(Exception):
    """The device cannot be partitioned."""


class SyclContextCreationError(Exception):
    """No context holds these devices."""


class SyclQueueCreationError(Exception):
    """No queue can be made for this device."""


class SyclKernelSubmitError(Exception):
    """The kernel cannot be launched."""


class SyclKernelInvalidRangeError(Exception):
    """The launch's sizes are wrong."""


class USMAllocationError(MemoryError):
    """The memory cannot be allocated."""


class ArgumentError(ValueError, TypeError):
    """Where dpctl raises one of these, and Isthmus the other."""


class IndexTypeError(IndexError, TypeError):
    """The same, for what cannot be an index."""
