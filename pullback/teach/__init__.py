"""Trace tables and computation graphs, behind `pb.trace`."""
