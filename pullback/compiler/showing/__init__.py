"""The text of `pb.source`: a derivative that is staged, tidied and printed for a reader."""
