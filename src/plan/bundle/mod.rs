//! One pass over a Bundle: which deployments to write, and the state of each cluster.
