"""A deterministic simulation of the real rules and storage. One seed chooses everything.

Workloads act as clients and as the operator. Taps report what the rules are asked and what they
answer, checkers judge each report and each step, and at the end all faults heal and backlogs must drain.
"""
