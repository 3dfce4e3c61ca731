"""The choice among tied minimisers, and the test of whether there is one."""
