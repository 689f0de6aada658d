//! The engine's built-in Kubernetes provider.
