"""A model at one moment. It is compiled because a stream makes one after every row."""

cimport cython


@cython.final
cdef class Snapshot:
    """A scorer, with the labels and features that its numbers stand for. It never changes."""

    def __init__(self, Scorer scorer not None, Classes classes not None, Schema schema not None,
                 settings, bint is_float32, str gap_advice=None):
        self.scorer, self.classes, self.schema = scorer, classes, schema
        self.settings, self.is_float32, self.gap_advice = settings, is_float32, gap_advice

    def __reduce__(self):
        return Snapshot, (
            self.scorer, self.classes, self.schema, self.settings, self.is_float32, self.gap_advice)

    def with_scorer(self, Scorer scorer not None):
        return snapshot_of(scorer, self.classes, self.schema, self.settings, self.is_float32)

    def replace(self, *, Schema schema=None, str gap_advice=None):
        return Snapshot(self.scorer, self.classes, self.schema if schema is None else schema,
                        self.settings, self.is_float32, gap_advice or self.gap_advice)
