"""The figures that a run reports beside its decision. None of them moves a PD."""
