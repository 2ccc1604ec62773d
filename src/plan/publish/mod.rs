//! The order in which the Bundles of one source are written to the hub.
