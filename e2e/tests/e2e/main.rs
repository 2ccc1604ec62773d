//! End-to-end tests. Most share one lab, each with a hub namespace and agents of its own.

mod applying;
mod checking;
mod cli;
mod correction;
mod dependencies;
mod drift;
mod false_drift;
mod gates;
mod git;
mod health;
mod helm;
mod helm_agrees;
mod identity;
mod kubectl_agrees;
mod kustomize;
mod large;
mod moves;
mod options;
mod private_git;
mod remote_charts;
mod removal;
mod restarts;
mod rollout;
mod targeting;
mod webhooks;
mod world;
