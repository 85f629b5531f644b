//! Compare-and-swap and watch over resources: on Kubernetes, and embedded.
