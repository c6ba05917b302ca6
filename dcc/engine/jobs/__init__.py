"""Fits whose coordinator runs on the cluster, so that they outlive the client."""
