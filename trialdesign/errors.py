"""The failures that users are told of in words. A faulty protocol is a `protocol.ProtocolError`."""


class RequestError(ValueError):
    """The protocol is sound, but what was asked of it is not."""


class RunError(Exception):
    """The request was sound, but no trustworthy result could be had."""
