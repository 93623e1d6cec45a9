"""Running jobs in batches: on threads or a cluster, and resumed from disk."""
