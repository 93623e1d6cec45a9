"""What a protocol's tables must satisfy together. Each check yields (key, message) for every fault that it finds.

A check may read any value freely: one that is already at fault raises UnsoundError, which ends that check alone.
"""
