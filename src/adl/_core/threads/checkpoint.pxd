# Letting Ctrl-C into a kernel whose running time is not known beforehand.


cdef inline int checkpoint() except -1 with gil:
    from adl._core.threads.parallel import stop_if_asked
    stop_if_asked()
    return 0


cdef inline int pass_on(bint stopped) except -1:
    """Raise what a checkpoint raised while it was called as a `noexcept` function."""
    return -1 if stopped else 0
