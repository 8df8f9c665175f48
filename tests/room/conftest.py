from abreast import desk, own_locks, running_abreast  # noqa: F401
