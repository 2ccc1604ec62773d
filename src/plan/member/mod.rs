//! The agent's rules: what to write to a member cluster, and what may be deleted from it.
