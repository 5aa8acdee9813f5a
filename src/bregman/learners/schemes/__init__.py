"""The other ways to discretize the mirror flow, as forms of ``OMD``. Each takes the step of ``flows.step``."""
