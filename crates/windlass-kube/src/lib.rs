//! Kubernetes itself: connection, discovery, manifests, apply, watch and readiness.
